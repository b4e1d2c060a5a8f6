// A list that the API gives a page at a time, with a box that narrows it.

import { get } from "../api.js";
import { attempt, button, fill, h } from "../dom.js";

const PAGE = 25;

export async function pagedList({ title, url, draw, empty }) {
  const [list, status, none] = [h("ul.rows"), h("div"), h("p.caption", { role: "status" })];
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": `Search the ${title.toLowerCase()}`,
    oninput: narrow,
  });
  const more = button("Show older", attempt(status, load));
  let offset = 0;

  function narrow() {
    const rows = [...list.children];
    for (const row of rows)
      row.hidden = !row.textContent.toLowerCase().includes(search.value.trim().toLowerCase());
    fill(
      none,
      rows.length === 0
        ? empty
        : rows.every((row) => row.hidden) && `None of these ${rows.length} matches.`,
    );
  }

  async function load() {
    const page = await get(`${url}?limit=${PAGE}&offset=${offset}`);
    list.append(...draw(page.items));
    offset = page.next_offset;
    more.hidden = offset === null;
  }

  // A row may get its text late, or be deleted.
  new MutationObserver(narrow).observe(list, { childList: true, subtree: true });
  await load();
  narrow();
  return h(
    "section",
    h("div.heading", h("h1", title), search),
    list,
    none,
    status,
    h("div.actions", more),
  );
}
