// One policy as the form holds it: its name, and how it becomes a request's fields and back.
// Its `columns` hold what was chosen for each form, so that trying another loses nothing.

import { refuse } from "../api.js";

export const CHOICE = "evaluation_policy_action";
export const PSCORE = "evaluation_policy_pscore";
export const DIST = "evaluation_policy_action_dist";
const RULE = "evaluation_policy";
export const TARGETS = [CHOICE, PSCORE, DIST, RULE];

/** The forms that have a column for each action, and what such a column holds. */
export const BY_ACTION = { each: "chance", scores: "score" };
/** How scores become a choice, if not by taking the best. */
const CHOOSING = ["epsilon", "temperature", "top_k"];

export const blankPolicy = () => ({ form: CHOICE, columns: {}, others: {} });

/** Scores then follow each row's candidates, and not the actions. */
export const hasCandidates = (data, stored) => Boolean({ ...stored, ...data }.candidates);

export const policyName = (policy, place) =>
  policy.name ?? ownName(policy) ?? `Policy ${place + 1}`;

/** It says what the policy is, so a baseline never passes to another when the list changes. */
export function ownName({ form, columns, choosing, amounts }) {
  const chosen = columns[form];
  if (form === "uniform") return "every action alike";
  if (form === "always") return chosen == null ? undefined : `always ${chosen}`;
  if (form === "gaussian") return chosen?.mean && `around ${chosen.mean}`;
  if (form === "table") return chosen?.name;
  const names = form in BY_ACTION ? chosen?.flatMap(([, name]) => name ?? []) : [chosen];
  if (typeof names?.[0] !== "string") return undefined;
  if (TARGETS.includes(chosen)) return "target";
  const listed = names.slice(0, 3).join(", ") + (names.length > 3 ? ", …" : "");
  if (form !== "scores" && form !== "scoreList") return listed;
  return choosing ? `by ${listed} (${choosing} ${amounts?.[choosing] ?? "?"})` : `best of ${listed}`;
}

export function policyOf(fields, data, stored) {
  const name = TARGETS.find((each) => fields[each]) ?? CHOICE;
  const others = Object.fromEntries(
    Object.entries(fields).filter(([each]) => !TARGETS.includes(each)),
  );
  const held = (form, chosen) => ({ form, columns: { [form]: chosen }, others });
  const byAction = (names) => names.map((each, at) => [String(data.action_labels[at]), each]);
  const given = fields[name];
  if (name === DIST && Array.isArray(given)) {
    data.action_labels ??= given.map((_, place) => place);
    return held("each", byAction(given));
  }
  if (name !== RULE) return held(name, given);
  const { mean, std, table, on } = given;
  if (typeof mean === "string" && ["string", "number"].includes(typeof std))
    return held("gaussian", { mean, ...(typeof std === "string" ? { column: std } : { std }) });
  if (typeof table === "string" && Array.isArray(on))
    return held("table", { table, on, name: `table …${table.slice(-6)}` });
  const choosing = CHOOSING.find((each) => given[each] != null);
  const parts = Object.keys(given).filter((part) => given[part] != null && part !== choosing);
  const { action, scores } = parts.length === 1 ? given : {};
  const how = choosing && { choosing, amounts: { [choosing]: given[choosing] } };
  if (parts.join() === "uniform") return held("uniform");
  if (action != null && !Array.isArray(action)) return held("always", String(action));
  if (typeof scores === "string") return { ...held("scoreList", scores), ...how };
  if (scores && data.action_labels && !hasCandidates(data, stored))
    return { ...held("scores", byAction(scores)), ...how };
  return held(RULE, given);
}

export function targetOf({ form, columns, choosing, amounts }, data, stored, id) {
  if (form === "uniform") return { [RULE]: { uniform: true } };
  if (form === "always") {
    const action = columns.always ?? refuse(id, "Say which action this policy takes.");
    const isAmount = data.action_type === "continuous" && Number.isFinite(+action);
    return { [RULE]: { action: isAmount ? +action : action } };
  }
  if (form === "gaussian") {
    const { mean, column, std } = columns.gaussian ?? {};
    return {
      [RULE]: {
        mean: mean ?? refuse(id, "Choose the column with this policy's mean."),
        std: column ?? std ?? refuse(`${id}.${RULE}.std`, "Fill in this number."),
      },
    };
  }
  if (form === "table") {
    const { table, on } = columns.table ?? refuse(id, "Choose the file with this policy's table.");
    return { [RULE]: { table, on } };
  }
  if (form === "scores" && hasCandidates(data, stored))
    refuse(id, "This log has candidates, so give the scores as a list in each row.");
  const chosen =
    form in BY_ACTION
      ? columnsInOrder(columns[form], data, BY_ACTION[form], id)
      : (columns[form] ?? refuse(id, "Choose the column that describes this policy."));
  if (form !== "scores" && form !== "scoreList") return { [form === "each" ? DIST : form]: chosen };
  const how = choosing && {
    [choosing]: amounts[choosing] ?? refuse(`${id}.${RULE}.${choosing}`, "Fill in this number."),
  };
  return { [RULE]: { scores: chosen, ...how } };
}

function columnsInOrder(pairs, data, noun, id) {
  const chosen = new Map(pairs);
  return (data.action_labels ?? refuse("action_labels", "List the actions.")).map(
    (label) =>
      chosen.get(String(label)) ?? refuse(id, `Choose the column with the ${noun} of “${label}”.`),
  );
}
