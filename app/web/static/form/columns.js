// Fields that take the log's columns.

import { h } from "../dom.js";
import { takesColumn, takesColumns } from "../schema.js";
import { helpOf, labelOf } from "../words.js";
import { field, put, schemaField, select, several } from "./controls.js";

// These can take several columns too, but seldom do.
const USUALLY_ONE = new Set([
  "pscore",
  "log_pscore",
  "cluster_id",
  "done",
  "terminated",
  "truncated",
  "evaluation_policy_pscore",
]);

export const columnOptions = (form) => form.dataset.columns.map(({ name }) => [name, name]);

/** One column that must be chosen. */
export function columnSelect(form, current, onChange, empty = "Choose a column…") {
  return select([[undefined, empty], ...columnOptions(form)], current, onChange);
}

/** A field of `data`. Left alone, it takes the column of its own name; None keeps that out. */
export function dataField(form, name, schema, { needed = false, onChange = () => {} } = {}) {
  const { data } = form.draft;
  if (!takesColumn(schema))
    return name === "action_labels"
      ? labelsField(form)
      : schemaField(data, name, schema, ["data", name]);
  const id = `field-data-${name}`;
  const stored = form.guesses.stored[name];
  const empty = stored ? `${stored} (by its name)` : needed ? "Choose a column…" : "Not chosen";
  const first = [[undefined, empty], ...(needed && data[name] !== null ? [] : [[null, "None"]])];
  const change = form.changing(async (value) => {
    put(data, name, value);
    await onChange();
  });
  const many = Array.isArray(data[name]) || (takesColumns(schema) && !USUALLY_ONE.has(name));
  const names = form.dataset.columns.map((column) => column.name);
  const control = many
    ? several(names, data[name], change, first, id)
    : select([...first, ...columnOptions(form)], data[name], change);
  const guessed =
    data[name] != null && form.draft.guessed && data[name] === form.guesses.data[name];
  const help = helpOf(name, schema);
  const about = {
    id,
    label: labelOf(name),
    help: needed ? help.replace(/^Optional\. /, "") : help,
  };
  return field({ ...about, answers: [name, `data.${name}`], tag: guessed && "guessed" }, control);
}

function labelsField(form) {
  const { data } = form.draft;
  const onchange = form.changing(({ target }) => {
    const lines = target.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    put(data, "action_labels", lines.length ? lines : undefined);
  });
  const about = {
    id: "field-data-action_labels",
    label: labelOf("action_labels"),
    help: helpOf("action_labels"),
  };
  const control = h("textarea", {
    rows: Math.min(Math.max(data.action_labels?.length ?? 0, 3), 12),
    value: (data.action_labels ?? []).join("\n"),
    onchange,
  });
  return field({ ...about, answers: ["action_labels", "data.action_labels"] }, control);
}
