// A list that the user adds to and removes from.

import { button, h } from "../dom.js";

export function itemList(form, items, { noun, least = 0, blank, answers = [] }, draw) {
  const id = `add-${noun}`;
  const title = noun[0].toUpperCase() + noun.slice(1);
  const drop = (place) =>
    form.changing(
      () => items.splice(place, 1),
      () => `#${id}`,
    );
  const add = form.changing(
    () => items.push(...[blank()].flat()),
    () => `#${noun}-${items.length - 1} :is(input, select)`,
  );
  return h(
    "div.items",
    { "data-answers": JSON.stringify(answers) },
    items.map((item, place) =>
      h(
        "fieldset.item",
        { id: `${noun}-${place}` },
        h("legend", `${title} ${place + 1}`),
        items.length > least &&
          button("Remove", drop(place), {
            kind: "link",
            "aria-label": `Remove ${noun} ${place + 1}`,
          }),
        draw(item, place),
      ),
    ),
    button(`Add a ${noun}`, add, { id }),
  );
}
