"""A person at the workbench, and the files that they bring."""

import json
from functools import cache

from playwright.sync_api import expect

from app.examples import EXAMPLES, as_csv, clinic, offers

KEY = "open sesame, s'il vous plaît"
WARD_COLUMNS = ["Patient ID", "Visit", "Severity", "Treatment", "Propensity", "Good days"]
WARD_POLICIES = ["New guideline", "Cautious", "Bold"]

# Playwright's own waits look only twice a second after the first quarter.
UNTIL = """async selector => {
    const pages = () => [document, document.querySelector("iframe")?.contentDocument];
    for (const end = Date.now() + 60000; !pages().some(page => page?.querySelector(selector)); ) {
        if (Date.now() > end) throw new Error(`There is no ${selector}`);
        await new Promise(done => setTimeout(done, 15));
    }
}"""

expect.set_options(timeout=60_000)


@cache
def ward():
    """The clinic's first 600 patients, under names that no field has."""
    return [[*WARD_COLUMNS, *WARD_POLICIES], *list(clinic.rows())[1:2401]]


@cache
def visits():
    return list(offers.rows())[:3001]


def store(http, content, **query):
    content = content if isinstance(content, bytes) else as_csv(content)
    headers = {"Content-Type": "text/csv"}
    reply = http.post("/v1/datasets", content=content, headers=headers, params=query)
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def store_examples(http):
    for name in EXAMPLES:
        if http.get(f"/v1/datasets/example-{name}").status_code == 404:
            store(http, http.get(f"/v1/examples/{name}").content, name=f"example-{name}")


def with_cell(rows, row, column, cell):
    rows = [list(each) for each in rows]
    rows[row + 1][rows[0].index(column)] = cell
    return rows


class Workbench:
    """Closing it fails the test if a script failed, the policy was broken, or a request left."""

    def __init__(self, context, server, at):
        self.tab, self.url = context.new_page(), server.url
        self.tab.set_default_timeout(60_000)
        self.complaints, self.requests = [], []
        self.tab.on("pageerror", lambda error: self.complaints.append(error.message))
        self.tab.on("console", self._hear)
        self.tab.on("request", lambda request: self.requests.append(request))
        self.tab.goto(server.url + at)
        self.until("h1")
        self.report = self.tab.frame_locator("iframe")

    def _hear(self, message):
        # Chromium logs every refusal, and those are the page's daily work.
        if message.type in ("error", "warning") and "responded with a status" not in message.text:
            self.complaints.append(message.text)

    def close(self):
        self.tab.close()
        assert not self.complaints, self.complaints
        assert all(request.url.startswith(self.url) for request in self.requests)
        assert not any("sesame" in request.url for request in self.requests)

    def until(self, selector):
        """Wait for it in the page, or in its report."""
        self.tab.evaluate(UNTIL, selector)

    def button(self, name):
        return self.tab.get_by_role("button", name=name, exact=True)

    def field(self, label, within=None):
        return (within or self.tab).get_by_label(label, exact=True)

    def group(self, name):
        return self.tab.get_by_role("group", name=name, exact=True)

    def sign_in(self, key=KEY):
        self.field("API key").fill(key)
        self.button("Sign in").click()
        self.until("main:not(:has(#key)), .fault" if key != KEY else "main:not(:has(#key))")

    def send_file(self, content, name="ward.csv"):
        content = content if isinstance(content, bytes) else as_csv(content).encode()
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.tab.locator("input[type=file]").set_input_files(file)

    def upload(self, content, name="ward.csv"):
        self.until_next_log(lambda: self.send_file(content, name))

    def until_next_log(self, act):
        self.tab.evaluate("document.querySelector('h1').classList.add('before')")
        act()
        self.until("main:not(:has(.before)) #run")

    def redrawing(self, act):
        self.tab.locator("#run").evaluate("button => button.classList.add('before')")
        act()
        self.until("#run:not(.before)")

    def choose(self, label, option, within=None):
        self.field(label, within).select_option(label=option)
        self.tab.evaluate("new Promise(done => setTimeout(done, 5))")

    def pick(self, card):
        if not (radio := self.tab.get_by_role("radio", name=card)).is_checked():
            self.redrawing(radio.click)

    def add(self, noun):
        self.redrawing(self.button(f"Add a {noun}").click)

    def unfold(self, title):
        self.tab.locator("summary", has_text=title).first.click()

    def chosen(self, label, within=None):
        return self.field(label, within).evaluate("select => select.selectedOptions[0].text")

    def run(self):
        """The report's headline."""
        self.button("Get the answer").click()
        self.until("#settings pre, .fault")
        assert self.tab.locator(".fault").all_inner_texts() == []
        return self.report.locator("h1").inner_text()

    def refusal(self):
        """The field that the refusal stands beside."""
        self.button("Get the answer").click()
        self.until(".fault")
        return self.tab.locator(":has(> .fault)")

    @property
    def job(self):
        return f"/v1/jobs/{self.tab.url.rpartition('/')[2]}"

    @property
    def sent(self):
        return json.loads([x for x in self.requests if x.url.endswith("/jobs")][-1].post_data)

    @property
    def result(self):
        return self.tab.request.get(self.url + self.job).json()["result"]
