// Some of a log's rows, as a table.

import { get, path } from "../api.js";
import { h } from "../dom.js";

const KINDS = {
  integer: "whole numbers",
  float: "numbers",
  boolean: "true or false",
  timestamp: "times",
  text: "text",
  other: "other",
};

export async function rowsTable(dataset, offset, limit, label) {
  const { columns, rows } = await get(
    `${path("datasets", dataset.id, "rows")}?offset=${offset}&limit=${limit}`,
  );
  const heading = (name, place) => {
    const { type, width } = dataset.columns[place];
    return h("th", { scope: "col" }, name, h("small", width ? `lists of ${width}` : KINDS[type]));
  };
  const cell = (text) => h("td", text || h("i", text === null ? "not shown" : "empty"));
  return h(
    "div.scroll",
    { tabindex: 0, role: "region", "aria-label": label },
    h(
      "table",
      h("thead", h("tr", columns.map(heading))),
      h(
        "tbody",
        rows.map((row) => h("tr", row.map(cell))),
      ),
    ),
  );
}
