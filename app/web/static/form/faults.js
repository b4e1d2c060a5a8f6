// Puts a refusal beside the field that it concerns.

import { alertBox, h } from "../dom.js";
import { rowsTable } from "../views/preview.js";
import { reworded } from "../words.js";
import { metricName } from "./draft.js";
import { policyName } from "./targets.js";

export function clearFaults(root) {
  for (const node of root.querySelectorAll(".fault")) node.remove();
  for (const node of root.querySelectorAll("[aria-invalid]")) node.removeAttribute("aria-invalid");
}

const outwards = (field) =>
  field.split(".").map((_, dropped, parts) => parts.slice(0, parts.length - dropped).join("."));

/** The API names a policy or a metric, and the form counts them. The closest match comes first. */
function namesFor(field, draft) {
  const lists = {
    policies: draft.policies.map(policyName),
    metrics: draft.metrics.map(metricName),
  };
  const owners = Object.entries(lists)
    .flatMap(([kind, names]) => names.map((name, place) => [`${kind}.${name}`, `${kind}#${place}`]))
    .filter(([prefix]) => field === prefix || field.startsWith(`${prefix}.`))
    .sort(([a], [b]) => b.length - a.length);
  return [
    ...owners.flatMap(([prefix, id]) => outwards(id + field.slice(prefix.length))),
    field.replace(/^(data\.)?(?=evaluation_policy\.)/, "target."),
    ...outwards(field),
  ];
}

/** `fallback` takes a fault that no field answers to. */
export async function showFault(root, problem, { draft, dataset }, fallback) {
  const places = [...root.querySelectorAll("[data-answers]")];
  const answering = (name) =>
    places.find((node) => JSON.parse(node.dataset.answers).includes(name));
  const place = problem.field && namesFor(problem.field, draft).map(answering).find(Boolean);
  const box = alertBox(h("p", reworded(place ? withoutField(problem) : problem.message)));
  box.id = "fault";
  (place || fallback).append(box);
  for (let node = box; node; node = node.parentElement)
    if (node.matches("details")) node.open = true;
  const control = place?.querySelector?.("select, input, textarea, button");
  if (control && place.matches("div.field")) {
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-describedby", box.id);
  }
  control?.focus({ preventScroll: true });
  box.scrollIntoView({ block: "center" });
  if (problem.row != null) {
    const rows = await rowsTable(dataset, problem.row, 1, "The row at fault").catch(() => null);
    box.append(
      ...[rows ?? []].flat(),
      h(
        "p",
        "If the file is wrong, mend it and choose “Replace the file” above. All that you entered is kept.",
      ),
    );
  }
}

/** Beside its field, a message need not start with the API's name for it. */
function withoutField({ message, field }) {
  const rest =
    message.startsWith(field) && message.slice(field.length).match(/^(?: \((.*?)\))?: (.*)$/s);
  if (!rest) return message;
  const [, where, cause] = rest;
  return where
    ? `In ${where}: ${cause}`
    : /^(is|has|must|needs|lists|takes|cannot|holds|keeps|would|or) /.test(cause)
      ? `This ${cause}`
      : cause;
}
