// The past runs.

import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { dated, QUESTIONS } from "../words.js";
import { pagedList } from "./pages.js";

const TONES = { failed: "unreliable", cancelled: "undecided", queued: "plain", running: "plain" };

export function runsView(signal) {
  const empty = [
    "Nothing has been run yet. ",
    h("a", { href: "#/" }, "Start with a log or an example."),
  ];
  return pagedList({
    title: "Runs",
    url: path("jobs"),
    draw: (jobs) => runList(jobs, signal),
    empty,
  });
}

export const questionOf = (job) => QUESTIONS[job.analysis]?.[0] ?? job.analysis;

/** The rows show at once. Their answers come one by one, so that a list never crowds the service. */
export function runList(jobs, signal) {
  const rows = jobs.map((job) => drawRow(h("li"), job));
  (async () => {
    for (const [place, job] of jobs.entries()) {
      if (signal.aborted) return;
      drawRow(rows[place], job, await get(path("jobs", job.id, "summary")).catch(() => undefined));
    }
  })();
  return rows;
}

function drawRow(row, job, { answer, reliability, log, policies } = {}) {
  const facts = [answer && questionOf(job), log, policies, dated(job.created_at)].filter(Boolean);
  const verdict = reliability ?? (job.status in TONES && job.status);
  // The link is kept, since it may have the focus.
  if (!row.firstChild)
    row.append(h("div", h("a", { href: `#/runs/${job.id}` }), h("small")), h("span"));
  fill(row.querySelector("a"), answer ?? questionOf(job));
  fill(row.querySelector("small"), facts.join(" · "));
  fill(row.lastChild, verdict && h(`span.badge.${TONES[verdict] ?? verdict}`, verdict));
  return row;
}
