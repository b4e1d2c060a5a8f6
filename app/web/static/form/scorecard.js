// How a comparison is judged: its baseline, its ranking, its metrics and its segments.

import { h } from "../dom.js";
import { dataFields, fieldsOf, requestFields } from "../schema.js";
import { helpOf, labelOf } from "../words.js";
import { columnSelect, dataField } from "./columns.js";
import { field, put, schemaField, select, textBox } from "./controls.js";
import { metricName } from "./draft.js";
import { itemList } from "./lists.js";
import { policyName } from "./targets.js";

export function scorecard(form) {
  const { draft, settings } = form;
  const fields = requestFields(draft.analysis);
  const segment = dataFields(draft.analysis).segment;
  return [
    h(
      "div.grid",
      fields.baseline && baseline(form),
      segment && dataField(form, "segment", segment),
      schemaField(
        settings,
        "rank_by",
        fields.rank_by,
        ["rank_by"],
        form.changing(() => {}),
      ),
      ["quantile", "cvar"].includes(settings.rank_by) &&
        schemaField(settings, "level", fields.level),
      fields.target_lift && schemaField(settings, "target_lift", fields.target_lift),
    ),
    fields.metrics && metrics(form, { ...fieldsOf(fields.metrics), direction: fields.direction }),
  ];
}

function baseline({ draft, settings }) {
  const names = draft.policies.map(policyName);
  // A name that has gone stays on show, so that the baseline never changes unseen.
  const options = [...new Set([...names, settings.baseline ?? names[0]])].map((name) => [
    name,
    name,
  ]);
  const control = select(
    [[undefined, "What was really done"], ...options],
    settings.baseline,
    (name) => put(settings, "baseline", name),
  );
  return field(
    {
      id: "field-baseline",
      label: labelOf("baseline"),
      help: helpOf("baseline"),
      answers: ["baseline"],
    },
    control,
  );
}

function metrics(form, fields) {
  const { draft, guesses } = form;
  // The reward becomes the first metric.
  const first = () => ({
    reward: draft.data.reward ?? guesses.stored.reward,
    direction: draft.direction,
  });
  const blank = () => (draft.metrics.length ? {} : [first(), {}]);
  const list = itemList(
    form,
    draft.metrics,
    { noun: "metric", blank, answers: ["metrics"] },
    (metric, place) => {
      const id = `metrics#${place}`;
      const column = (name, label, empty, answers = []) => {
        const control = columnSelect(
          form,
          metric[name],
          form.changing((value) => put(metric, name, value)),
          empty,
        );
        return field(
          {
            id: `metric-${place}-${name}`,
            label,
            help: name === "per" && helpOf(name),
            answers: [`${id}.${name}`, ...answers],
          },
          control,
        );
      };
      const rename = textBox(metric.name, (text) => put(metric, "name", text), {
        placeholder: metricName(metric),
      });
      const others = Object.keys(fields).filter((name) => !["reward", "per"].includes(name));
      return h(
        "div.grid",
        field({ id: `metric-${place}-name`, label: "Name", answers: [`${id}.name`] }, rename),
        column("reward", "Column", undefined, [id, "reward"]),
        column("per", labelOf("per"), "Nothing"),
        others.map((name) => schemaField(metric, name, fields[name], [id, name])),
      );
    },
  );
  return [
    h("h3", "Metrics"),
    h(
      "p.caption",
      "To watch more than the reward, add metrics. The first decides, and any can be a guardrail.",
    ),
    list,
  ];
}
