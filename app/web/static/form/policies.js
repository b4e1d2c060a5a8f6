// The policy to value, or the candidates to compare.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { dataFields, fieldsOf, requestFields, takesColumn } from "../schema.js";
import { helpOf, labelOf } from "../words.js";
import { columnSelect, dataField } from "./columns.js";
import { field, put, schemaField, select, textBox } from "./controls.js";
import { hasTarget } from "./draft.js";
import { itemList } from "./lists.js";
import { gaussian, table } from "./rules.js";
import {
  blankPolicy,
  BY_ACTION,
  CHOICE,
  DIST,
  hasCandidates,
  policyName,
  PSCORE,
  TARGETS,
} from "./targets.js";

const FORMS = {
  [CHOICE]: ["The action it would take", "In each row, what this policy would have done."],
  [PSCORE]: [
    "Its chance of the action taken",
    "In each row, how likely this policy is to do what was really done.",
  ],
  each: ["Its chance of each action"],
  [DIST]: ["All its chances, in one column", "A list in each row, in the order of the actions."],
  always: ["Always one action"],
  uniform: ["Every action alike"],
  scores: ["A model's score for each action"],
  scoreList: [
    "A model's scores, in one column",
    "A list in each row, in the order of its candidates, or else of the actions.",
  ],
  table: ["A table of what to do"],
  gaussian: ["A Gaussian, for a dose or a price"],
};
const CHOOSING = [
  [undefined, "The highest score"],
  ["epsilon", "The highest, but at times any"],
  ["temperature", "Higher scores more often"],
  ["top_k", "Any of the few highest"],
];

const inUse = (draft) =>
  requestFields(draft.analysis).policies
    ? draft.policies
    : hasTarget(draft.analysis)
      ? [draft.target]
      : [];

/** Whether a policy's meaning rests on the list of actions. */
export const listsActions = ({ draft, guesses }) =>
  inUse(draft).some(
    ({ form }) =>
      form in BY_ACTION ||
      form === DIST ||
      (["uniform", "scoreList"].includes(form) && !hasCandidates(draft.data, guesses.stored)),
  );

/** Takes the actions from the log, for a policy that is always one or has a column for each. */
export async function listActions(form, anew = false) {
  const { draft, dataset, guesses } = form;
  const column = draft.data.action ?? guesses.stored.action;
  if (anew) {
    delete draft.data.action_labels;
    delete form.logged;
  }
  const forms = inUse(draft).map((policy) => policy.form);
  const unlisted = !draft.data.action_labels && forms.some((name) => name in BY_ACTION);
  if (!column || !(unlisted || forms.includes("always"))) return;
  // If they cannot be listed, the user types them, and a run names the column's fault.
  form.logged ??= await get(
    `${path("datasets", dataset.id, "values")}?${new URLSearchParams({ column })}`,
  ).then(
    ({ values, n_values: count }) => (count === values.length ? values : null),
    () => null,
  );
  if (unlisted && form.logged) draft.data.action_labels = form.logged;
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
    listsActions(form) &&
    h("div.grid", dataField(form, "action_labels", dataFields(form.draft.analysis).action_labels))
  );
}

/** `answers` starts with the name that the form itself gives this policy's faults. */
function describe(form, policy, id, answers) {
  const hasMatrix = form.dataset.columns.some((column) => column.width > 1);
  const offers = hasCandidates(form.draft.data, form.guesses.stored);
  const suits = { [DIST]: hasMatrix, scores: !offers, scoreList: hasMatrix || offers };
  const forms = Object.entries(FORMS)
    .filter(([name]) => name === policy.form || (suits[name] ?? true))
    .map(([name, [text]]) => [name, text]);
  if (!FORMS[policy.form]) forms.push([policy.form, "As in the earlier request"]);
  const reform = form.changing(async (name) => {
    policy.form = name;
    await listActions(form);
  });
  const own = { always: constant, table, gaussian };
  const one = own[policy.form] ?? (FORMS[policy.form]?.[1] && oneColumn);
  const how = {
    id: `${id}-form`,
    label: "Described by",
    help: policy.form === "uniform" && "At random among the actions, or a row's candidates.",
    answers: one ? [] : answers,
  };
  return [
    field(how, select(forms, policy.form, reform)),
    one && one(form, policy, id, answers),
    policy.form in BY_ACTION && eachAction(form, policy, id),
    ["scores", "scoreList"].includes(policy.form) && choosing(form, policy, id, answers[0]),
  ];
}

function oneColumn(form, policy, id, answers) {
  const choose = form.changing((name) => put(policy.columns, policy.form, name));
  return field(
    { id: `${id}-column`, label: "In the column", help: FORMS[policy.form][1], answers },
    columnSelect(form, policy.columns[policy.form], choose),
  );
}

function constant(form, { columns }, id, answers) {
  const set = (action) => put(columns, "always", action);
  const about = { id: `${id}-action`, label: "The action", answers };
  if (!form.logged || form.draft.data.action_type === "continuous")
    return field(about, textBox(columns.always, set, { onchange: form.renamed }));
  // One that this log lacks stays on show, so that the form never sends what it does not say.
  const known = new Set([...form.logged, ...[columns.always ?? []].flat()]);
  const options = [[undefined, "Choose an action…"], ...[...known].map((each) => [each, each])];
  return field(about, select(options, columns.always, form.changing(set)));
}

function eachAction(form, policy, id) {
  const labels = (form.draft.data.action_labels ?? []).map(String);
  const [chosen, noun] = [new Map(policy.columns[policy.form]), BY_ACTION[policy.form]];
  return labels.map((label, place) => {
    const choose = form.changing((name) => {
      chosen.set(label, name);
      policy.columns[policy.form] = labels.map((each) => [each, chosen.get(each)]);
    });
    return field(
      { id: `${id}-${noun}-${place}`, label: `${labelOf(noun)} of “${label}”` },
      columnSelect(form, chosen.get(label), choose),
    );
  });
}

function choosing(form, policy, id, owner) {
  const { choosing: way } = policy;
  const choose = form.changing((name) => put(policy, "choosing", name));
  const how = field(
    { id: `${id}-choosing`, label: "It takes" },
    select(CHOOSING, policy.choosing, choose),
  );
  if (!way) return how;
  const schema = fieldsOf(dataFields("estimates").evaluation_policy)[way];
  const trail = [owner, "evaluation_policy", way];
  const amount = schemaField((policy.amounts ??= {}), way, schema, trail);
  amount.onchange = form.renamed;
  return [how, amount];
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
  const entered = Object.keys(policy.others);
  return form.more(`models-${place}`, "Its own models", h("div.grid", pickers), entered);
}
