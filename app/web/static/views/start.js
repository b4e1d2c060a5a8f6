// The first page: a place for a file, the examples, and what was done lately.

import { find, get, path, post, send, upload } from "../api.js";
import { attempt, button, fill, h } from "../dom.js";
import { logList } from "./logs.js";
import { runList } from "./runs.js";
import { uploader } from "./upload.js";

const RECENT = 4;

export async function startView(signal) {
  const [examples, logs, runs] = await Promise.all(
    [
      path("examples"),
      `${path("datasets")}?limit=${RECENT}`,
      `${path("jobs")}?limit=${RECENT}`,
    ].map((url) => get(url)),
  );
  const recent = (title, page, list, href) =>
    page.items.length > 0 &&
    h(
      "section",
      h("div.heading", h("h2", title), h("a", { href }, `All ${title.split(" ")[1]}`)),
      h("ul.rows", list(page.items, signal)),
    );
  return [
    h(
      "section.hero",
      h("h1", "What would another policy have earned?"),
      h(
        "p.detail",
        "Bring a log of decisions and how they turned out. Learn what another way of deciding would have earned, how sure that is, and whether to trust it.",
      ),
      uploader(),
    ),
    h(
      "section",
      h("h2", "No log at hand? Try an example"),
      h("div.examples", examples.items.map(exampleCard)),
    ),
    recent("Recent runs", runs, runList, "#/runs"),
    recent("Stored logs", logs, logList, "#/logs"),
  ];
}

function exampleCard({ name, title, story, analysis, request }) {
  const status = h("div", { role: "status" });
  const file = path("examples", name);
  const run = attempt(status, async () => {
    fill(status, h("p.caption", "Storing the log…"));
    if (!(await find(path("datasets", request.dataset_id)))) {
      await upload(
        await (await send(file)).blob(),
        { "Content-Type": "text/csv" },
        { name: request.dataset_id },
      );
    }
    const job = await post(path(analysis, "jobs"), request);
    if (status.isConnected) location.hash = `#/runs/${job.id}`;
  });
  return h(
    "article",
    h("h3", title),
    h("p.caption", story),
    h(
      "div.actions",
      button("See the answer", run, { "aria-label": `See the answer: ${title}` }),
      h("a", { href: file, download: true }, `${name}.csv`),
    ),
    status,
  );
}
