// Shows the view that the address names.

import { get, path, remove } from "./api.js";
import { alertBox, button, fill, h } from "./dom.js";
import { loadSchema } from "./schema.js";
import { askView } from "./views/ask.js";
import { keyView } from "./views/key.js";
import { logsView } from "./views/logs.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { startView } from "./views/start.js";

const ROUTES = [
  [/^#\/logs\/([\w.-]+)(?:\?run=(\w+))?$/, askView],
  [/^#\/logs$/, logsView],
  [/^#\/runs\/(\w+)$/, runView],
  [/^#\/runs$/, runsView],
  [/^/, startView],
];

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
let visit = new AbortController();
let locked = false;

/** A view gets a signal that tells when the user has gone elsewhere. */
async function show(view) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.setAttribute("aria-busy", "true");
  const content = await view(signal).catch(failure);
  if (signal.aborted) return;
  fill(main, content);
  main.removeAttribute("aria-busy");
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · Off-policy evaluation`;
  heading.tabIndex = -1;
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? heading).focus({ preventScroll: true });
  main.dispatchEvent(new Event("shown"));
}

function failure(error) {
  const next =
    error.status === 404
      ? h("a.plain", { href: "#/" }, "Go to the start")
      : button("Try again", route);
  return h(
    "section",
    h("h1", "This cannot be shown"),
    alertBox(error.message),
    h("div.actions", next),
  );
}

function route() {
  const [pattern, view] = ROUTES.find(([each]) => each.test(location.hash));
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === (location.hash || "#/") ? "page" : null;
  }
  locked = false;
  show(async (signal) => {
    const [session] = await Promise.all([get(path("session")), loadSchema()]);
    signOut.hidden = !session.needs_key;
    return view(signal, ...location.hash.match(pattern).slice(1));
  });
}

addEventListener("hashchange", route);
addEventListener("locked", () => {
  if (locked) return;
  locked = signOut.hidden = true;
  show(async () => keyView(route));
});
// A file dropped beside its target would otherwise take the page's place.
for (const kind of ["dragover", "drop"]) {
  addEventListener(
    kind,
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
}
signOut.onclick = async () => {
  await remove(path("session"));
  sessionStorage.clear();
  route();
};
route();
