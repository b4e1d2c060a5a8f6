// Ways to take a run elsewhere: a link, files, and its request as code.

import { absolute, get, path } from "../api.js";
import { button, fill, h } from "../dom.js";
import { asCurl, asPython } from "../snippets.js";

// A direct request is refused past a minute, so a run that came near that is repeated as a job.
const DIRECT_MS = 20_000;
const TABLES = {
  risk: "quantiles and CVaR",
  cdf: "the whole distribution",
  fitted: "fitted models",
  top_k: "top k",
};

/** The buttons, and the panel that they open. */
export async function sharing(job, summary) {
  const { needs_key: needsKey } = await get(path("session"));
  const panels = {
    Share: () => link(job, needsKey),
    Download: () => files(job, summary),
    "Copy as code": () => code(job, summary, needsKey),
  };
  const panel = h("div.panel", { id: "panel", hidden: true });
  const buttons = Object.entries(panels).map(([title, content]) => {
    const toggle = ({ currentTarget }) => {
      panel.hidden = currentTarget.ariaExpanded === "true";
      for (const each of buttons)
        each.ariaExpanded = String(each === currentTarget && !panel.hidden);
      fill(panel, content());
    };
    return button(title, toggle, { "aria-expanded": "false", "aria-controls": "panel" });
  });
  return [buttons, panel];
}

function link(job, needsKey) {
  const who = `Anyone who can reach this service${needsKey ? " and has its key" : ""} can open it.`;
  return [
    copyable("Link", absolute(`./#/runs/${job.id}`)),
    h("p.caption", `${who} For others, download the report.`),
  ];
}

function files(job, { tables }) {
  const report = path("jobs", job.id, "report");
  const rows = (table) =>
    h(
      "li",
      h(
        "a",
        { href: `${path("jobs", job.id, "rows.csv")}?table=${table}`, download: true },
        `Rows as CSV: ${TABLES[table] ?? table.replaceAll("_", " ")}`,
      ),
    );
  return h(
    "ul",
    h(
      "li",
      h(
        "a",
        { href: report, download: `report-${job.id.slice(0, 8)}.html` },
        "The report, as one file",
      ),
      " or ",
      h("a", { href: report, target: "_blank" }, "in a tab of its own, to print"),
    ),
    tables.map(rows),
  );
}

function code(job, { request, request_is_whole: isWhole }, needsKey) {
  const slow = new Date(job.finished_at) - new Date(job.started_at) > DIRECT_MS;
  const url = absolute(slow ? path(job.analysis, "jobs") : path(job.analysis));
  const remarks = [
    isWhole
      ? "Each gives the same numbers."
      : "The request's arrays were not kept: put them back first.",
    slow && "It answers with a job to follow.",
    needsKey && "Set OPE_API_KEY to the key.",
  ];
  return [
    h("p.caption", remarks.filter(Boolean).join(" ")),
    h(
      "div.pair",
      copyable("curl", asCurl(url, request, needsKey)),
      copyable("Python", asPython(url, request, needsKey)),
    ),
  ];
}

function copyable(title, text) {
  const box = h("textarea", {
    readonly: true,
    rows: Math.min(text.split("\n").length, 14),
    wrap: "off",
    "aria-label": title,
    value: text,
  });
  const status = h("span.caption", { role: "status" });
  // navigator.clipboard exists only under HTTPS, which a team's service often lacks.
  const copy = ({ currentTarget }) => {
    box.select();
    fill(status, document.execCommand("copy") ? "Copied." : "Press Ctrl+C to copy.");
    currentTarget.focus();
  };
  return h(
    "div.copyable",
    box,
    h("div.actions", button(`Copy ${title === "Link" ? "the link" : `as ${title}`}`, copy), status),
  );
}
