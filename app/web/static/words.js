// Plain words for the questions and the common fields. Any other field takes the API's own.

export const QUESTIONS = {
  comparisons: [
    "Which policy is best?",
    "Hold one or more candidates against what was really done, and get a decision.",
  ],
  estimates: [
    "What is one policy worth?",
    "Its average result, by several methods that check each other.",
  ],
  distributions: ["How bad are the worst cases?", "A better average can hide a worse tail."],
  "state-values": [
    "What is each situation worth?",
    "What follows each state, and each action in it, under a policy.",
  ],
  improvements: [
    "What policy does the log suggest?",
    "Learn an action for each state, and test it on the rest of the log.",
  ],
  expectations: [
    "What is an average under other odds?",
    "For draws from one distribution, reweighted to another.",
  ],
};

const FIELDS = {
  reward: ["Reward", "The number that says how well a decision went: a click, a sale, good days."],
  action: ["Action taken", "What was really done: the treatment given, the item shown."],
  pscore: [
    "Chance of that action",
    "The propensity: how likely the policy then in use was to do what it did, from 0 to 1. In an untreated row, that is the chance of no treatment.",
  ],
  state: [
    "Situation",
    "Optional. What was known before acting, as a few categories. It sharpens the answer.",
  ],
  state_features: [
    "Measurements",
    "Optional, in place of a situation: numbers such as age or price.",
  ],
  cluster_id: [
    "Person or site",
    "Optional. If one user, patient or site has several episodes, the column that names them." +
      " In a switchback test, the period. Messages call it cluster_id.",
  ],
  trajectory_id: ["Episode id", "Rows with the same value form one episode."],
  step: ["Order of steps", "Step numbers or times. Without it, the rows keep the file's order."],
  done: ["Last row of an episode", "True, or 1, where an episode ends."],
  step_per_trajectory: ["Rows in each episode", "The episodes lie one after another."],
  action_type: ["Kind of action"],
  action_labels: [
    "The actions",
    "One on each line, spelled as in the log and in the order of any lists. Add any that the log never took.",
  ],
  epsilon: ["Chance of a random action", "Also called epsilon. Otherwise it takes the highest."],
  temperature: ["Temperature", "Of a softmax. Near 0 it takes the highest; large, all alike."],
  std: ["Standard deviation", "In the units of the action."],
  top_k: ["How many of the highest", "It picks among them at random."],
  behavior_policy: [
    "Logging policy, as a rule",
    'In place of the chance of that action, as JSON: {"scores": ["a", "b"], "epsilon": 0.1}.',
  ],
  logger_pscore: [
    "Each logger's chance",
    'If several policies made the log, a column for each, as JSON: {"old": "p_old", "live": "p_live"}.',
  ],
  segment: [
    "Break down by",
    "Optional. Also answer for each value of a column, such as device or country.",
  ],
  value: ["Value", "The number to average."],
  target_density: [
    "Target density",
    "How likely each draw is under the distribution that you ask about.",
  ],
  proposal_density: [
    "Proposal density",
    "How likely each draw was under the one that it came from.",
  ],
  direction: ["Which way is better", "Choose lower for a cost or a harm."],
  baseline: ["Measure gains from", "By default, from what was really done."],
  rank_by: ["Rank by", "The average, or how the worst episodes fare."],
  level: ["Share that counts as worst", "0.1 is the worst tenth."],
  levels: ["Shares that count as worst", "0.1 is the worst tenth. Put commas between several."],
  target_lift: [
    "Gain worth finding",
    "Optional. The report then says how much data it takes to show.",
  ],
  per: ["Divided by", "Optional, for a ratio such as revenue per click."],
  cap: ["Cap", "Optional. A value above this counts as this, which tames rare huge ones."],
  max_harm: [
    "Most harm allowed",
    "Optional. Makes it a guardrail, which a policy must hold to be recommended.",
  ],
  gamma: [
    "Discount",
    "1 counts all steps alike. 0.9 counts each step 10% less than the one before.",
  ],
  alpha: ["Risk of error", "0.05 gives 95% intervals."],
  ci: ["Kind of interval", "auto suits nearly every log."],
  n_bootstrap_samples: ["Resamples"],
  random_state: ["Seed", "The same seed gives the same numbers."],
  fit: ["Fitted models"],
  decimal: ["Decimal mark", "0.5 has a point, and 0,5 a comma."],
  skip_rows: ["Lines above the header", "Such as a title."],
  charset: ["Character set", "By default UTF-8. An older spreadsheet saves cp1252."],
  as_is: ["Take it as it is"],
};

const CHOICES = {
  rank_by: {
    value: "Average",
    lower: "Average, at its least",
    quantile: "Edge of the worst (quantile)",
    cvar: "Average of the worst (CVaR)",
  },
  direction: { higher: "Higher is better", lower: "Lower is better" },
};

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const labelOf = (name) => FIELDS[name]?.[0] ?? capitalised(name.replaceAll("_", " "));
export const helpOf = (name, schema) =>
  FIELDS[name]?.[1] ??
  (schema?.description ?? "").replace(/,? \([NnA](, \w)?\)/g, "").replaceAll("`", "");
export const choiceOf = (name, value) =>
  CHOICES[name]?.[value] ?? { true: "yes", false: "no" }[value] ?? String(value);

export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const dated = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const nameOf = (dataset) => dataset.names[0] ?? `Log …${dataset.id.slice(-6)}`;

/** A refusal is worded for programs. Its advice is put in the terms of the form. */
export function reworded(detail) {
  return (
    detail
      .replace(/\bset (\w+) to null/g, (_, name) => `set “${labelOf(name)}” to None`)
      .replace(
        /\b(decimal|quotes|skip_rows|sheet|as_is)=(\w*)/g,
        (_, name, value) => `“${labelOf(name)}” set to ${choiceOf(name, value)}`,
      )
      .replace(/give state or state_features/g, "choose a “Situation” or “Measurements”")
      .replace(/(set|ask for it to be fitted with) "fit": \{.*?\}/g, "tick “It was not logged”")
      .replace(/To use a column of another name, map it to this field.*/s, "Choose its column.")
      // What stands in single quotes is the user's own text.
      .replace(/(?<!\w)'[^']*'|\b(pscore|\w+_\w+)\b/g, (text, name) =>
        name in FIELDS ? `“${labelOf(name)}”` : text,
      )
  );
}
