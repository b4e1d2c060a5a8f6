// Asks for the API key. It is sent once, in a header, and the page does not keep it.

import { path, send } from "../api.js";
import { attempt, h } from "../dom.js";
import { field } from "../form/controls.js";

export function keyView(onOpen) {
  const input = h("input", {
    type: "password",
    autocomplete: "current-password",
    autofocus: true,
    required: true,
  });
  const fault = h("div");
  const onsubmit = attempt(fault, async () => {
    // A header holds bytes, and the key is UTF-8.
    const key = String.fromCharCode(...new TextEncoder().encode(input.value.trim()));
    await send(path("session"), { method: "POST", headers: { "X-API-Key": key } }).catch(
      (error) => {
        throw error.status === 401 ? new Error("That is not this service's key.") : error;
      },
    );
    await send(path("session")).catch(() =>
      Promise.reject(
        new Error("The key is right, but this browser must allow the service a cookie."),
      ),
    );
    onOpen();
  });
  const about = {
    id: "key",
    label: "API key",
    help: "Whoever runs the service has it. This browser then stays signed in for 30 days.",
  };
  return h(
    "section.narrow",
    h("h1", "This service needs its key"),
    h(
      "form",
      { onsubmit },
      field(about, input),
      fault,
      h("div.actions", h("button.primary", "Sign in")),
    ),
  );
}
