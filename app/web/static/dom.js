// Builds elements. A string only ever becomes a text node, so users' text stays text.

const PROPERTIES = new Set(["value", "checked"]);

/** `h("p.note", {title: "…"}, "text", child)`. Attributes and children that are null or false are left out. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  fill(node, parts);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on") || PROPERTIES.has(name)) node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false),
  );
}

export function button(text, onclick, { kind = "plain", ...attributes } = {}) {
  return h(`button.${kind}`, { type: "button", onclick, ...attributes }, text);
}

export const alertBox = (...content) => h("div.fault", { role: "alert" }, content);

/** A handler that ignores clicks while it runs, and shows a failure in `place`. */
export function attempt(place, work) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    fill(place);
    try {
      await work(event);
    } catch (error) {
      fill(place, alertBox(error.message));
    } finally {
      busy = false;
    }
  };
}
