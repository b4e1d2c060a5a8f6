// The policy to value, or the candidates to compare.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { dataFields, fieldsOf, requestFields, takesColumn } from "../schema.js";
import { helpOf, labelOf } from "../words.js";
import { columnSelect, dataField } from "./columns.js";
import { field, put, select, textBox } from "./controls.js";
import { blankPolicy, CHOICE, DIST, hasTarget, policyName, PSCORE, TARGETS } from "./draft.js";
import { itemList } from "./lists.js";

const FORMS = {
  [CHOICE]: ["The action it would take", "In each row, what this policy would have done."],
  [PSCORE]: [
    "Its chance of the action taken",
    "In each row, how likely this policy is to do what was really done.",
  ],
  each: ["Its chance of each action"],
  [DIST]: ["All its chances, in one column", "A list in each row, in the order of the actions."],
};

const inUse = (draft) =>
  requestFields(draft.analysis).policies
    ? draft.policies
    : hasTarget(draft.analysis)
      ? [draft.target]
      : [];
export const listsActions = (draft) =>
  inUse(draft).some(({ form }) => form === "each" || form === DIST);

/** Takes the actions from the log, for a policy that has a column for each. */
export async function listActions({ draft, dataset, guesses }, anew = false) {
  const column = draft.data.action ?? guesses.stored.action;
  if (anew) delete draft.data.action_labels;
  if (!column || draft.data.action_labels || !inUse(draft).some(({ form }) => form === "each"))
    return;
  // If they cannot be listed, the user types them, and a run names the column's fault.
  const found = await get(
    `${path("datasets", dataset.id, "values")}?${new URLSearchParams({ column })}`,
  ).catch(() => null);
  if (found && found.n_values === found.values.length) draft.data.action_labels = found.values;
}

export function target(form) {
  return [
    h(
      "div.grid",
      describe(form, form.draft.target, "target", [
        "target",
        ...TARGETS.flatMap((name) => [name, `data.${name}`]),
      ]),
    ),
    actions(form),
  ];
}

export function candidates(form) {
  const list = itemList(
    form,
    form.draft.policies,
    { noun: "policy", least: 1, blank: blankPolicy, answers: ["policies"] },
    (policy, place) => {
      const [id, name] = [`policies#${place}`, policyName(policy, place)];
      const rename = textBox(policy.name, (text) => put(policy, "name", text), {
        placeholder: name,
        maxlength: 200,
      });
      rename.onchange = form.renamed;
      return [
        h(
          "div.grid",
          field({ id: `policy-${place}-name`, label: "Name", answers: [`${id}.name`] }, rename),
          describe(form, policy, `policy-${place}`, [
            id,
            ...TARGETS.map((each) => `${id}.${each}`),
          ]),
        ),
        models(form, policy, place),
      ];
    },
  );
  return [list, actions(form)];
}

function actions(form) {
  return (
    listsActions(form.draft) &&
    h("div.grid", dataField(form, "action_labels", dataFields(form.draft.analysis).action_labels))
  );
}

function describe(form, policy, id, answers) {
  const hasMatrix = form.dataset.columns.some((column) => column.width > 1);
  const forms = Object.entries(FORMS)
    .filter(([name]) => name !== DIST || hasMatrix)
    .map(([name, [text]]) => [name, text]);
  if (!FORMS[policy.form]) forms.push([policy.form, "As in the earlier request"]);
  const reform = form.changing(async (name) => {
    policy.form = name;
    await listActions(form);
  });
  const how = field(
    {
      id: `${id}-form`,
      label: "The log gives",
      answers: policy.form in FORMS && policy.form !== "each" ? [] : answers,
    },
    select(forms, policy.form, reform),
  );
  if (policy.form === "each") return [how, chances(form, policy, id)];
  if (!FORMS[policy.form]) return how;
  const column = columnSelect(
    form,
    policy.columns[policy.form],
    form.changing((name) => put(policy.columns, policy.form, name)),
  );
  return [
    how,
    field(
      { id: `${id}-column`, label: "In the column", help: FORMS[policy.form][1], answers },
      column,
    ),
  ];
}

function chances(form, policy, id) {
  const chosen = new Map(policy.columns.each);
  return (form.draft.data.action_labels ?? []).map(String).map((label, place) => {
    const choose = (name) => (policy.columns.each = [...chosen.set(label, name)]);
    return field(
      { id: `${id}-chance-${place}`, label: `Chance of “${label}”` },
      columnSelect(form, chosen.get(label), choose),
    );
  });
}

function models(form, policy, place) {
  const fields = Object.entries(fieldsOf(requestFields(form.draft.analysis).policies));
  const pickers = fields
    .filter(([name, schema]) => !TARGETS.includes(name) && takesColumn(schema))
    .map(([name, schema]) => {
      const about = {
        id: `policy-${place}-${name}`,
        label: labelOf(name),
        help: helpOf(name, schema),
        answers: [`policies#${place}.${name}`],
      };
      return field(
        about,
        columnSelect(
          form,
          policy.others[name],
          (column) => put(policy.others, name, column),
          "Not chosen",
        ),
      );
    });
  return form.more(`models-${place}`, "Its own models", h("div.grid", pickers));
}
