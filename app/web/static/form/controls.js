// The parts of a form. Each shows `owner[name]` and writes to it; an empty one deletes it.

import { button, h } from "../dom.js";
import { choicesOf, fieldsOf, formsOf } from "../schema.js";
import { choiceOf, helpOf, labelOf } from "../words.js";

// Shares that people think of in percent.
const PERCENT = new Set(["max_harm", "target_lift", "epsilon"]);

export function put(owner, name, value) {
  if (value === undefined) delete owner[name];
  else owner[name] = value;
}

/** A label, a line of help and a control. `answers` are the API's names for it, by which a fault finds it. */
export function field({ id, label, help, answers = [], tag }, control) {
  const input = control.matches("input, select, textarea")
    ? control
    : control.querySelector("input, select");
  input.id = id;
  if (help) input.setAttribute("aria-describedby", `${id}-help`);
  return h(
    "div.field",
    { "data-answers": JSON.stringify(answers) },
    h("div.label", h("label", { for: id }, label), tag && h("span.badge.caution", tag)),
    control,
    help ? h("small", { id: `${id}-help` }, help) : null,
  );
}

/** `options` are pairs of a value and its text. */
export function select(options, current, onChange) {
  const onchange = (event) => onChange(options[event.target.selectedIndex][0]);
  return h(
    "select",
    { onchange },
    options.map(([value, text]) => h("option", { selected: value === current }, text)),
  );
}

export function textBox(value, onInput, attributes = {}) {
  const oninput = (event) => onInput(event.target.value.trim() || undefined);
  return h("input", {
    type: "text",
    autocomplete: "off",
    spellcheck: "false",
    value: value ?? "",
    oninput,
    ...attributes,
  });
}

export function checkBox(text, checked, onChange, id) {
  return h(
    "label.check",
    h("input", {
      type: "checkbox",
      id,
      checked,
      onchange: (event) => onChange(event.target.checked),
    }),
    text,
  );
}

/** Radio buttons as cards. `options` maps a value to its title and a line. */
export function cards(name, legend, options, current, onChange, answers = []) {
  const card = ([value, [title, line]]) =>
    h(
      "label.card",
      h("input", {
        type: "radio",
        name,
        id: `${name}-${value}`,
        checked: value === current,
        onchange: () => onChange(value),
      }),
      h("span", h("b", title), h("small", line)),
    );
  return h(
    "fieldset.field",
    { "data-answers": JSON.stringify(answers) },
    legend,
    h("div.cards", Object.entries(options).map(card)),
  );
}

/** Several of `names`, in the order that they were added. One alone is given without its list. */
export function several(names, current, onChange, firstOptions, id) {
  const chosen = [current ?? []].flat();
  const set = (list) => onChange(list.length > 1 ? list : list[0]);
  const drop = (name) => {
    document.getElementById(id).focus();
    set(chosen.filter((each) => each !== name));
  };
  const others = names.filter((name) => !chosen.includes(name)).map((name) => [name, name]);
  const first = chosen.length ? [[undefined, "Add another…"]] : firstOptions;
  const add = (name) => (name == null ? onChange(name) : set([...chosen, name]));
  return h(
    "div.several",
    chosen.map((name) =>
      button([name, h("span", { "aria-hidden": "true" }, " ×")], () => drop(name), {
        kind: "chip",
        "aria-label": `Remove ${name}`,
      }),
    ),
    select([...first, ...others], chosen.length ? undefined : current, add),
  );
}

/** The control that a field's schema calls for. `trail` is the field's path in the request. */
export function schemaField(owner, name, schema, trail = [name], onChange = () => {}) {
  const id = `field-${trail.map(encodeURIComponent).join("-")}`;
  const about = {
    id,
    label: labelOf(name),
    help: helpOf(name, schema),
    answers: [trail.join("."), name],
  };
  const set = (value) => put(owner, name, value);
  const items = formsOf(schema).find((form) => form.type === "array")?.items;
  if (choicesOf(schema))
    return field(
      about,
      listed(name, schema, owner[name], (value) => (set(value), onChange())),
    );
  if (items && choicesOf(items)) return ticked(about, choicesOf(items), owner[name] ?? [], set);
  if (PERCENT.has(name))
    return field({ ...about, label: `${about.label}, in %` }, inPercent(owner[name], set));
  const isList = formsOf(schema).every((form) => ["array", "null"].includes(form.type));
  const isText = formsOf(schema).every((form) => ["string", "null"].includes(form.type));
  const placeholder = shown(schema.default) ?? (fieldsOf(schema) ? "JSON" : null);
  return field(
    about,
    textBox(shown(owner[name]), (text) => set(text && (isText ? text : parsed(text, isList))), {
      placeholder,
    }),
  );
}

function listed(name, schema, current, set) {
  const usual = schema.default ?? undefined;
  const options = choicesOf(schema).map((value) => [
    value === usual ? undefined : value,
    choiceOf(name, value),
  ]);
  if (usual === undefined) options.unshift([undefined, "Automatic"]);
  else if (formsOf(schema).some((form) => form.type === "null")) options.push([null, "None"]);
  return select(options, current === usual ? undefined : current, set);
}

function ticked({ id, label, help, answers }, choices, current, set) {
  const chosen = new Set(current);
  const tick = (choice) => (on) => {
    chosen[on ? "add" : "delete"](choice);
    set(chosen.size ? [...chosen] : undefined);
  };
  const boxes = choices.map((choice) =>
    checkBox(choice, chosen.has(choice), tick(choice), `${id}-${choice}`),
  );
  return h(
    "fieldset.field.wide",
    { "data-answers": JSON.stringify(answers) },
    h("legend", label),
    h("div.ticks", boxes),
    h("small", help),
  );
}

function inPercent(share, set) {
  const rounded = (number) => Number(number.toPrecision(12));
  const read = (text) => {
    const number = Number(text.replace(/\s*%$/, "").replace(",", "."));
    return Number.isFinite(number) ? rounded(number / 100) : text;
  };
  return textBox(
    typeof share === "number" ? rounded(share * 100) : share,
    (text) => set(text && read(text)),
    { inputmode: "decimal" },
  );
}

function shown(value) {
  if (value == null) return null;
  return Array.isArray(value)
    ? value.join(", ")
    : typeof value === "object"
      ? JSON.stringify(value)
      : String(value);
}

/** What cannot be read stays text, and the service says what it wanted. */
function parsed(text, isList) {
  if (text.startsWith("{")) {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  }
  // Only after a 0 is a comma sure to mark decimals: 1,000 may be a thousand.
  if (/^0,\d+$/.test(text)) text = text.replace(",", ".");
  const values = text
    .replace(/^\[|\]$/g, "")
    .split(",")
    .map((word) => (word.trim() && Number.isFinite(+word) ? +word : word.trim()));
  return isList || values.length > 1 ? values : values[0];
}
