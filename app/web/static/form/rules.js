// The controls of a policy that is a Gaussian or a lookup table.

import { attempt, h } from "../dom.js";
import { dataFields, fieldsOf } from "../schema.js";
import { store } from "../views/upload.js";
import { columnSelect } from "./columns.js";
import { field, put, schemaField } from "./controls.js";

const folded = (name) => name.trim().toLowerCase();

export function gaussian(form, { columns }, id, answers) {
  const chosen = (columns.gaussian ??= {});
  const choose = (name) => form.changing((column) => put(chosen, name, column));
  const trail = [answers[0], "evaluation_policy", "std"];
  const help = "Actions are then numbers, and the chance of the action taken is a density.";
  return [
    field(
      { id: `${id}-mean`, label: "Its mean", help, answers },
      columnSelect(form, chosen.mean, choose("mean")),
    ),
    field(
      { id: `${id}-spread`, label: "Its spread", answers: chosen.column ? [trail.join(".")] : [] },
      columnSelect(form, chosen.column, choose("column"), "The same in every row"),
    ),
    !chosen.column &&
      schemaField(chosen, "std", fieldsOf(dataFields("estimates").evaluation_policy).std, trail),
  ];
}

/** The file is stored like a log. All its columns but the action and its chance are keys. */
export function table(form, { columns }, id, answers) {
  const status = h("div");
  const take = form.changing(async (file) => {
    const stored = await store(file);
    const action = form.draft.data.action ?? form.guesses.stored.action ?? "action";
    const among = (names) => (name) => names.map(folded).includes(folded(name));
    const names = stored.columns.map(({ name }) => name);
    if (!names.some(among(["action", action])))
      throw new Error(`${file.name}: Its first line must name its columns, “action” among them.`);
    const on = names.filter((name) => !among(["action", action, "probability"])(name));
    columns.table = { table: stored.id, on, name: file.name.replace(/(\.\w+){1,2}$/, "") };
  });
  const onchange = attempt(status, ({ target }) => target.files[0] && take(target.files[0]));
  const help = columns.table
    ? `In use: ${columns.table.name}, looked up by ${columns.table.on.join(", ")}.`
    : "Some of the log's columns, then “action” and, unless it is 1, “probability”.";
  const node = field(
    { id: `${id}-table`, label: "The table's file", help, answers },
    h("input", { type: "file", onchange }),
  );
  node.append(status);
  return node;
}
