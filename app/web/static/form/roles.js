// Which column is what.

import { h } from "../dom.js";
import { changes, dataFields, requestFields } from "../schema.js";
import { dataField } from "./columns.js";
import { cards, checkBox, put, schemaField } from "./controls.js";
import { MARKERS } from "./draft.js";
import { listActions, listsActions } from "./policies.js";
import { TARGETS } from "./targets.js";

const EPISODES = {
  rows: ["Each row stands alone", "One decision and its result, as with ads or offers."],
  ids: ["Rows share an id", "Several decisions in turn, as with a patient's visits."],
  flags: ["A column marks each end", "The rows lie in order, and a flag ends each episode."],
  length: ["All have one length", "The rows lie in order, so many to an episode."],
};
const OTHER = { other: ["As the log's own columns say", "See “More columns”."] };
const EVEN = { uniform: true };
const NEEDS_STATE = ["state-values", "improvements"];

export function roles(form) {
  const { draft } = form;
  const fields = dataFields(draft.analysis);
  // Those that another part of the form shows.
  const shown = new Set([...TARGETS, "segment", ...(listsActions(form) ? ["action_labels"] : [])]);
  const role = (name, options) => (shown.add(name), dataField(form, name, fields[name], options));
  const main = "reward" in fields ? logRoles(form, role, shown) : drawRoles(role);
  const others = Object.keys(fields).filter((name) => !shown.has(name));
  return [
    main,
    form.more(
      "columns",
      "More columns",
      h(
        "div.grid",
        others.map((name) => role(name)),
      ),
      changes(draft.data, fields, others),
    ),
  ];
}

function drawRoles(role) {
  return h(
    "div.grid",
    ["value", "target_density", "proposal_density"].map((name) => role(name, { needed: true })),
  );
}

function logRoles(form, role, shown) {
  const { draft } = form;
  const request = requestFields(draft.analysis);
  const hasMetrics = request.metrics && draft.metrics.length > 0;
  const needsState = NEEDS_STATE.includes(draft.analysis);
  const markers = draft.episodes === "rows" ? [] : (MARKERS[draft.episodes] ?? []);
  for (const name of ["reward", "step_per_trajectory"]) shown.add(name);
  return [
    h(
      "div.grid",
      role("action", { needed: true, onChange: () => listActions(form, true) }),
      chance(form, role("pscore", { needed: true }), request.fit, shown),
      !hasMetrics && role("reward", { needed: true }),
      !hasMetrics && request.direction && schemaField(draft, "direction", request.direction),
      role("state", { needed: needsState }),
      !needsState && role("state_features"),
      role("cluster_id"),
    ),
    episodes(form),
    markers.length > 0 &&
      h(
        "div.grid",
        markers.map((name) => role(name, { needed: name !== "step" })),
      ),
  ];
}

/** The column of chances, or one of the two ways to do without it. */
function chance(form, field, canFit, shown) {
  const { draft } = form;
  const fits = Boolean(canFit) && draft.fitsPscore;
  const even = JSON.stringify(draft.data.behavior_policy) === JSON.stringify(EVEN);
  if (even) shown.add("behavior_policy");
  field.querySelector("select").disabled = fits;
  const tickEven = form.changing((on) => {
    put(draft.data, "behavior_policy", on ? EVEN : undefined);
    draft.fitsPscore = false;
  });
  const tickFits = form.changing((on) => {
    if (even) delete draft.data.behavior_policy;
    draft.fitsPscore = on;
  });
  const { stored, doubts } = form.guesses;
  const column = { ...stored, ...draft.data }.pscore;
  if (!fits && Object.hasOwn(doubts, column))
    field.append(h("p.doubt", { role: "status" }, doubts[column]));
  field.append(checkBox("All actions were equally likely", even, tickEven, "even-pscore"));
  if (canFit)
    field.append(
      checkBox("It was not logged: estimate it from the situation", fits, tickFits, "fits-pscore"),
    );
  return field;
}

function episodes(form) {
  const { draft, guesses } = form;
  const choose = form.changing((way) => {
    for (const name of Object.values(MARKERS).flat()) delete draft.data[name];
    if (way === "rows") draft.data.step_per_trajectory = 1;
    for (const name of way === "ids" ? MARKERS.ids : [])
      if (guesses.data[name]) draft.data[name] = guesses.data[name];
    draft.episodes = way;
  });
  const guessed =
    draft.guessed &&
    MARKERS[draft.episodes]?.some(
      (name) => guesses.data[name] && guesses.data[name] === draft.data[name],
    );
  const legend = h(
    "legend",
    h(
      "span.label",
      "How do the rows form episodes?",
      guessed && h("span.badge.caution", "guessed"),
    ),
    h("small", "An episode is a run of decisions in which one can affect the next."),
  );
  const options = draft.episodes === "other" ? { ...EPISODES, ...OTHER } : EPISODES;
  return cards("episodes", legend, options, draft.episodes, choose, [
    "episodes",
    ...(draft.episodes === "length" ? [] : ["step_per_trajectory"]),
  ]);
}
