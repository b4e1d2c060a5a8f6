// Calls to the service. Paths are relative, so the page also works under a proxy's prefix.

/** A refusal: the service's own problem, or one that the page found in the form. */
export class Problem extends Error {
  constructor({ detail, ...facts }) {
    super(detail);
    Object.assign(this, facts);
  }
}

export function refuse(field, detail) {
  throw new Problem({ field, detail });
}

export const path = (...parts) => ["v1", ...parts.map(encodeURIComponent)].join("/");
export const absolute = (relative) => new URL(relative, document.baseURI).href;

const unreachable = () =>
  new Problem({ detail: "The service does not answer. Check that it is running, and try again." });

function refusal(status, text) {
  if (status === 401) dispatchEvent(new Event("locked"));
  try {
    return new Problem(JSON.parse(text));
  } catch {
    return new Problem({
      status,
      detail: `The service, or a proxy before it, answered with status ${status}.`,
    });
  }
}

export async function send(url, options = {}) {
  const reply = await fetch(url, options).catch(() => Promise.reject(unreachable()));
  if (!reply.ok) throw refusal(reply.status, await reply.text());
  return reply;
}

export const get = async (url, options) => (await send(url, options)).json();
export const remove = (url) => send(url, { method: "DELETE" });

export function post(url, body) {
  return get(url, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
}

/** Null where there is no such thing. */
export const find = (url) =>
  get(url).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** Only XMLHttpRequest tells how much of a body has been sent. */
export function upload(file, headers, query, onProgress = () => {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `${path("datasets")}?${new URLSearchParams(query)}`);
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(unreachable());
    request.onload = () =>
      request.status === 201
        ? resolve(JSON.parse(request.response))
        : reject(refusal(request.status, request.response));
    request.send(file);
  });
}
