// What the user has entered: how it starts, how it is kept, and how it becomes a request and back.

import { Problem } from "../api.js";
import { dataFields, requestFields } from "../schema.js";

export const CHOICE = "evaluation_policy_action";
export const PSCORE = "evaluation_policy_pscore";
export const DIST = "evaluation_policy_action_dist";
export const TARGETS = [CHOICE, PSCORE, DIST, "evaluation_policy"];

/** The fields of `data` that each way of forming episodes uses. */
export const MARKERS = {
  rows: ["step_per_trajectory"],
  ids: ["trajectory_id", "step"],
  flags: ["done"],
  length: ["step_per_trajectory"],
};

// By the columns' names, so that a mended file, or next week's, finds the form as it was left.
const storageKey = (dataset) =>
  `draft ${JSON.stringify(dataset.columns.map((column) => column.name))}`;

export const keepDraft = (dataset, draft) =>
  sessionStorage.setItem(storageKey(dataset), JSON.stringify(draft));
export const keptDraft = (dataset) => JSON.parse(sessionStorage.getItem(storageKey(dataset)));

export const blankPolicy = () => ({ form: CHOICE, columns: {}, others: {} });

export function guessedDraft(guesses) {
  const analysis = guesses.stored.value && !guesses.stored.reward ? "expectations" : "comparisons";
  return { ...draftOf(analysis, { data: guesses.data }, guesses), guessed: true };
}

export function draftOf(analysis, request, guesses) {
  const {
    data: given = {},
    policies,
    metrics,
    where,
    direction,
    dataset_id: _,
    ...settings
  } = structuredClone(request);
  const data = Object.fromEntries(
    Object.entries(given).filter(([name]) => !TARGETS.includes(name)),
  );
  const guessed = Object.entries(structuredClone(guesses.policies));
  const candidates = (policies ? Object.entries(policies) : guessed).map(([name, fields]) => ({
    // One that is named for its column has no name of its own, so the name follows the column.
    name:
      TARGETS.some((each) => fields[each] === name && each !== name) ||
      (!policies && name === "target")
        ? undefined
        : name,
    ...policyOf(fields, data),
  }));
  const target = TARGETS.some((name) => given[name])
    ? { ...policyOf(given, data), others: {} }
    : structuredClone(candidates[0]);
  const fitsPscore = settings.fit?.pscore ?? false;
  delete settings.fit?.pscore;
  if (metrics) data.reward = Object.values(metrics)[0].reward;
  return {
    analysis,
    episodes: episodesOf(data, guesses.stored),
    data,
    fitsPscore,
    direction,
    target: target ?? blankPolicy(),
    policies: candidates.length ? candidates : [blankPolicy()],
    metrics: Object.entries(metrics ?? {}).map(([name, fields], place) => ({
      ...(place === 0 && { direction }),
      ...fields,
      name: name === metricName(fields) ? undefined : name,
    })),
    where: Object.entries(where ?? {}).flatMap(([column, given]) => conditionsOf(column, given)),
    settings: { [analysis]: settings },
  };
}

function episodesOf(data, stored) {
  for (const fields of [data, { ...stored, ...data }]) {
    if (fields.trajectory_id) return "ids";
    if (typeof fields.step_per_trajectory === "number")
      return fields.step_per_trajectory === 1 ? "rows" : "length";
    if (fields.done) return "flags";
    if (fields.trajectory_length || fields.terminated || fields.step_per_trajectory) return "other";
  }
  return null;
}

/** A policy's `columns` hold what was chosen for each form, so that trying another loses nothing. */
function policyOf(fields, data) {
  const name = TARGETS.find((each) => fields[each]) ?? CHOICE;
  const others = Object.fromEntries(
    Object.entries(fields).filter(([each]) => !TARGETS.includes(each)),
  );
  if (name !== DIST || !Array.isArray(fields[DIST]))
    return { form: name, columns: { [name]: fields[name] }, others };
  data.action_labels ??= fields[DIST].map((_, place) => place);
  return {
    form: "each",
    columns: {
      each: fields[DIST].map((column, place) => [String(data.action_labels[place]), column]),
    },
    others,
  };
}

function conditionsOf(column, given) {
  if (given.exactly) return conditionsOf(column, given.exactly);
  if (given.constructor === Object) return [{ column, test: "between", ...given }];
  return [given].flat().map((value) => ({ column, test: "is", value }));
}

export function requestOf(draft, dataset) {
  const [fields, known] = [requestFields(draft.analysis), dataFields(draft.analysis)];
  const data = Object.fromEntries(Object.entries(draft.data).filter(([name]) => name in known));
  const request = {
    dataset_id: dataset.id,
    data,
    ...structuredClone(draft.settings[draft.analysis]),
  };
  if ("trajectory_id" in known && !draft.episodes)
    refuse("episodes", "Say how the rows form episodes.");
  if (fields.policies)
    request.policies = named(draft.policies, "policies", policyName, (policy, id) => ({
      ...policy.others,
      ...targetOf(policy, draft, id),
    }));
  else if (hasTarget(draft.analysis)) Object.assign(data, targetOf(draft.target, draft, "target"));
  if (fields.direction) request.direction = draft.direction;
  if (fields.metrics && draft.metrics.length) {
    request.metrics = named(draft.metrics, "metrics", metricName, metricOf);
    delete data.reward;
    delete request.direction;
  }
  if (draft.fitsPscore && fields.fit) {
    request.fit = { ...request.fit, pscore: true };
    delete data.pscore;
  }
  if (request.fit && !Object.keys(request.fit).length) delete request.fit;
  if (draft.where.length) request.where = whereOf(draft.where);
  return request;
}

export const hasTarget = (analysis) =>
  CHOICE in dataFields(analysis) && analysis !== "improvements";
export const metricName = (metric) =>
  metric.name ?? [metric.reward, metric.per].filter(Boolean).join(" per ");

export function policyName(policy, place) {
  const column = policy.columns[policy.form];
  return (
    policy.name ??
    (typeof column !== "string"
      ? `Policy ${place + 1}`
      : TARGETS.includes(column)
        ? "target"
        : column)
  );
}

function refuse(field, detail) {
  throw new Problem({ field, detail });
}

function named(items, kind, nameOf, fieldsOf) {
  const entries = items.map((item, place) => [
    nameOf(item, place),
    fieldsOf(item, `${kind}#${place}`),
  ]);
  const twice = entries.findIndex(([name], place) =>
    entries.slice(0, place).some(([other]) => other === name),
  );
  if (twice >= 0) refuse(`${kind}#${twice}.name`, "Another has this name. Give each its own.");
  return Object.fromEntries(entries);
}

function targetOf({ form, columns }, draft, id) {
  if (form !== "each")
    return { [form]: columns[form] ?? refuse(id, "Choose the column that describes this policy.") };
  const chosen = new Map(columns.each);
  const labels = draft.data.action_labels ?? refuse("action_labels", "List the actions.");
  return {
    [DIST]: labels.map(
      (label) =>
        chosen.get(String(label)) ?? refuse(id, `Choose the column with the chance of “${label}”.`),
    ),
  };
}

function metricOf({ name: _, ...fields }, id) {
  return fields.reward ? fields : refuse(id, "Choose the column that holds this metric.");
}

/** Several values for one column are alternatives. */
function whereOf(conditions) {
  const where = new Map();
  conditions.forEach(({ column, test, value, from, to }, place) => {
    const id = `where#${place}`;
    if (!column || (test === "is" ? value : (from ?? to)) === undefined)
      refuse(id, "Fill this condition in, or remove it.");
    if (where.has(column) && !(test === "is" && Array.isArray(where.get(column))))
      refuse(id, "This column has a condition already.");
    where.set(column, test === "is" ? [...(where.get(column) ?? []), value] : { from, to });
  });
  return Object.fromEntries(where);
}
