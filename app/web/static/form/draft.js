// What the user has entered: how it starts, how it is kept, and how it becomes a request and back.

import { refuse } from "../api.js";
import { dataFields, requestFields } from "../schema.js";
import { blankPolicy, CHOICE, ownName, policyName, policyOf, targetOf, TARGETS } from "./targets.js";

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

/** If this file's rows seem to form episodes otherwise than the last one's did, the user must say. */
export function keptDraft(dataset, guesses) {
  const draft = JSON.parse(sessionStorage.getItem(storageKey(dataset)));
  const seemed = episodesOf(guesses.data, guesses.stored);
  if (draft && draft.seemed !== seemed) {
    draft.episodes = draft.episodes === seemed ? seemed : null;
    draft.seemed = seemed;
  }
  return draft;
}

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
  const candidates = (policies ? Object.entries(policies) : guessed).map(([name, fields]) => {
    const policy = policyOf(fields, data, guesses.stored);
    // One that is named for what it is has no name of its own, so the name follows any change.
    return { ...policy, name: name === ownName(policy) ? undefined : name };
  });
  const target = TARGETS.some((name) => given[name])
    ? { ...policyOf(given, data, guesses.stored), others: {} }
    : structuredClone(candidates[0]);
  const fitsPscore = settings.fit?.pscore ?? false;
  delete settings.fit?.pscore;
  if (metrics) data.reward = Object.values(metrics)[0].reward;
  return {
    analysis,
    episodes: episodesOf(data, guesses.stored),
    seemed: episodesOf(guesses.data, guesses.stored),
    data,
    fitsPscore,
    direction,
    target: target ?? blankPolicy(),
    policies: candidates.length ? candidates : [blankPolicy()],
    metrics: Object.entries(metrics ?? {}).map(([name, fields], place) => ({
      ...fields,
      direction: fields.direction ?? (place === 0 ? direction : undefined),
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

function conditionsOf(column, given) {
  if (given.exactly) return conditionsOf(column, given.exactly);
  if (given.constructor === Object) return [{ column, test: "between", ...given }];
  return [given].flat().map((value) => ({ column, test: "is", value }));
}

export function requestOf({ draft, dataset, guesses }) {
  const [fields, known] = [requestFields(draft.analysis), dataFields(draft.analysis)];
  const data = Object.fromEntries(Object.entries(draft.data).filter(([name]) => name in known));
  const request = {
    dataset_id: dataset.id,
    data,
    ...structuredClone(draft.settings[draft.analysis]),
  };
  if ("trajectory_id" in known && !draft.episodes)
    refuse("episodes", "Say how the rows form episodes.");
  const fieldsFor = (policy, id) => targetOf(policy, data, guesses.stored, id);
  if (fields.policies)
    request.policies = named(draft.policies, "policies", policyName, (policy, id) => ({
      ...policy.others,
      ...fieldsFor(policy, id),
    }));
  else if (hasTarget(draft.analysis)) Object.assign(data, fieldsFor(draft.target, "target"));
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

/** The first metric decides, and a script's object would put a name such as "30" first. */
export function metricName(metric) {
  const name = metric.name ?? [metric.reward, metric.per].filter(Boolean).join(" per ");
  return /^\d+$/.test(name) ? `metric ${name}` : name;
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
