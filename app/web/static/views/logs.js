// The stored logs.

import { path, remove } from "../api.js";
import { attempt, button, h } from "../dom.js";
import { counted, dated, nameOf } from "../words.js";
import { pagedList } from "./pages.js";

export function logsView() {
  const empty = ["No log is stored yet. ", h("a", { href: "#/" }, "Add one, or try an example.")];
  return pagedList({ title: "Logs", url: path("datasets"), draw: logList, empty });
}

export const logList = (datasets) => datasets.map(logRow);

function logRow(dataset) {
  const name = nameOf(dataset);
  const status = h("div");
  const discard = attempt(status, async () => {
    if (!confirm(`Delete ${name} for everyone? Its runs and their reports stay.`)) return;
    await remove(path("datasets", dataset.id));
    row.remove();
  });
  const facts = [
    counted(dataset.n_rows, "row"),
    counted(dataset.columns.length, "column"),
    dated(dataset.created_at),
  ];
  const row = h(
    "li",
    h("div", h("a", { href: `#/logs/${dataset.id}` }, name), h("small", facts.join(" · ")), status),
    button("Delete", discard, { kind: "link", "aria-label": `Delete ${name}` }),
  );
  return row;
}
