// One run: its progress, and then its report or what went wrong.

import { find, get, path, post, remove } from "../api.js";
import { alertBox, attempt, button, fill, h } from "../dom.js";
import { dated, reworded } from "../words.js";
import { questionOf } from "./runs.js";
import { sharing } from "./sharing.js";

const RETRY_MS = 2000;
const isLive = (job) => ["queued", "running"].includes(job.status);

export async function runView(signal, id) {
  const [job, summary] = await Promise.all([
    get(path("jobs", id)),
    get(path("jobs", id, "summary")),
  ]);
  const dataset = summary.request_is_whole
    ? await find(path("datasets", summary.request.dataset_id))
    : null;
  const [body, report] = [h("div"), h("div")];
  const show = async (ended) => {
    const final = isLive(job) ? await get(path("jobs", id, "summary")) : summary;
    fill(body, await outcome(ended, final, dataset));
    fill(report, ended.status === "succeeded" && frame(id));
  };
  if (isLive(job))
    follow(job, body, signal)
      .then((ended) => ended && show(ended))
      .catch((error) => fill(body, alertBox(error.message)));
  else await show(job);
  return [
    h(
      "section.run",
      h(
        "div.heading",
        h("h1", questionOf(job)),
        h("p.caption", `${summary.log} · ${dated(job.created_at)}`),
      ),
      body,
    ),
    report,
  ];
}

/** Shows the progress, and gives the job once it has ended. It outlasts a restart of the service. */
async function follow(job, body, signal) {
  const [text, bar, fault] = [
    h("p", { role: "status" }),
    h("progress", { "aria-label": "Progress" }),
    h("div"),
  ];
  const cancel = button(
    "Cancel",
    attempt(fault, () => post(path("jobs", job.id, "cancel"))),
  );
  fill(
    body,
    text,
    bar,
    h("p.caption", "You may close this page. The run goes on, and will be under Runs."),
    h("div.actions", cancel),
    fault,
  );
  while (isLive(job) && !signal.aborted) {
    fill(
      text,
      job.status === "queued"
        ? "Waiting for its turn…"
        : job.progress
          ? `Working: ${Math.floor(100 * job.progress)}%`
          : "Working…",
    );
    if (job.progress) bar.value = job.progress;
    try {
      job = await get(path("jobs", job.id), { headers: { Prefer: "wait=1" } });
    } catch (error) {
      if (error.status < 429) throw error;
      fill(text, `${error.message} Trying again…`);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
  return signal.aborted ? null : job;
}

async function outcome(job, summary, dataset) {
  const done = job.status === "succeeded";
  const fault = h("div");
  const discard = attempt(fault, async () => {
    if (!confirm("Delete this run and its report for everyone?")) return;
    await remove(path("jobs", job.id));
    location.hash = "#/runs";
  });
  const change =
    dataset &&
    h(
      `a.${done ? "plain" : "primary"}`,
      { href: `#/logs/${dataset.id}?run=${job.id}` },
      "Change and run again",
    );
  const [buttons, panel] = done ? await sharing(job, summary) : [];
  return [
    h(
      "p",
      { role: "status", class: done && "unseen" },
      {
        succeeded: "The report is ready.",
        cancelled: "This run was cancelled.",
        failed: "This run failed.",
      }[job.status],
    ),
    job.error && alertBox(reworded(job.error.detail)),
    h("div.actions", change, buttons, button("Delete", discard, { kind: "link" })),
    panel,
    fault,
  ];
}

/** The report may run no script. It shares our origin only so that the frame can take its height. */
function frame(id) {
  const node = h("iframe", {
    title: "The report",
    src: path("jobs", id, "report"),
    sandbox: "allow-same-origin",
  });
  node.onload = () => {
    const page = node.contentDocument?.documentElement;
    if (!page) return;
    const fit = () => (node.style.height = `${Math.ceil(page.getBoundingClientRect().height)}px`);
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(page);
    fit();
  };
  return node;
}
