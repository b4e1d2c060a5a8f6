// Which episodes to keep, and the settings that no other part of the form shows.

import { h } from "../dom.js";
import { changes, fieldsOf, requestFields } from "../schema.js";
import { labelOf } from "../words.js";
import { columnSelect } from "./columns.js";
import { field, put, schemaField, select, textBox } from "./controls.js";
import { itemList } from "./lists.js";

const ELSEWHERE = new Set([
  ...["dataset_id", "data", "where", "policies", "previous", "fit", "direction"],
  ...["metrics", "baseline", "rank_by", "level", "levels", "target_lift"],
]);
const FIRST = ["alpha", "gamma", "horizon", "random_state"];

export function settings(form) {
  const fields = requestFields(form.draft.analysis);
  const names = [...new Set([...FIRST, ...Object.keys(fields)])].filter(
    (name) => name in fields && !ELSEWHERE.has(name),
  );
  const content = [
    h(
      "div.grid",
      names.map((name) => schemaField(form.settings, name, fields[name])),
    ),
    fields.fit && fitting((form.settings.fit ??= {}), fieldsOf(fields.fit)),
  ];
  const changed = [
    ...changes(form.settings, fields, names).filter((name) => name !== "random_state"),
    ...(fields.fit ? changes(form.settings.fit, fieldsOf(fields.fit)) : []),
  ];
  return [
    form.more("where", "Use only part of the log", conditions(form), form.draft.where),
    form.more("settings", "More settings", content, changed),
  ];
}

function fitting(fit, fields) {
  const names = Object.keys(fields).filter((name) => name !== "pscore");
  return [
    h("h3", labelOf("fit")),
    h(
      "div.grid",
      names.map((name) => schemaField(fit, name, fields[name], ["fit", name])),
    ),
  ];
}

function conditions(form) {
  const options = { noun: "condition", blank: () => ({ test: "is" }), answers: ["where"] };
  const list = itemList(form, form.draft.where, options, (condition, place) => {
    const id = `condition-${place}`;
    const typed = (name, label) =>
      field(
        { id: `${id}-${name}`, label },
        textBox(condition[name], (text) => put(condition, name, text)),
      );
    const tests = [
      ["is", "is"],
      ["between", "lies between"],
    ];
    return h(
      "div.grid",
      field(
        { id: `${id}-column`, label: "Column", answers: [`where#${place}`] },
        columnSelect(form, condition.column, (name) => put(condition, "column", name)),
      ),
      field(
        { id: `${id}-test`, label: "Test" },
        select(
          tests,
          condition.test,
          form.changing((test) => (condition.test = test)),
        ),
      ),
      condition.test === "is"
        ? typed("value", "Value")
        : [typed("from", "From"), typed("to", "To")],
    );
  });
  return [
    h(
      "p.caption",
      "An episode is kept if its first row meets the conditions. Two values for one column keep both.",
    ),
    list,
  ];
}
