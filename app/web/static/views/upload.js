// Takes a file, stores it, and goes on to its form.

import { find, path, upload } from "../api.js";
import { alertBox, button, fill, h } from "../dom.js";
import { schemaField } from "../form/controls.js";
import { uploadRoute } from "../schema.js";
import { reworded } from "../words.js";

// The last file that was stored, so that it can be read again another way.
let last = {};

/** `dataset` is the one that a new file would take the place of. */
export function uploader(dataset) {
  const again = dataset && last.id === dataset.id;
  const reading = again ? { ...last.reading } : {};
  let file = again ? last.file : null;
  let busy = false;
  const status = h("div", { role: "status" });
  const retry = button("Read the file again", () => take(file), { hidden: !file });
  const options = h(
    "details",
    { open: Boolean(dataset) },
    h("summary", "How the file was saved"),
    h("div.grid", readingFields(reading)),
    h("div.actions", retry),
  );

  async function take(chosen) {
    if (!chosen || busy) return;
    [file, busy, retry.hidden] = [chosen, true, false];
    const [bar, text] = [
      h("progress", { "aria-label": "Upload" }),
      h("p.caption", `Sending ${file.name}…`),
    ];
    fill(status, text, bar);
    const progress = (share) =>
      share < 1
        ? (bar.value = share)
        : (bar.removeAttribute("value"), fill(text, `Reading ${file.name}…`));
    try {
      const stored = await store(file, reading, progress);
      last = { id: stored.id, file, reading };
      if (status.isConnected) location.hash = `#/logs/${stored.id}`;
    } catch (error) {
      fill(status, alertBox(`${file.name}: ${reworded(error.message)}`));
      options.open ||= [415, 422].includes(error.status);
    } finally {
      busy = false;
    }
  }

  return h("div.uploader", dropZone(take), status, options);
}

/** Gives the dataset, which is named for the file. */
export async function store(file, { charset, ...query } = {}, onProgress = undefined) {
  const headers = headersFor(file.name, charset);
  return upload(file, headers, { ...query, name: await freeName(file.name) }, onProgress);
}

function dropZone(take) {
  const onchange = ({ target }) => {
    take(target.files[0]);
    target.value = ""; // So that the same file, once mended, can be chosen again.
  };
  const zone = h(
    "label.drop",
    h("input.unseen", { type: "file", onchange }),
    h("span.primary", "Choose a file"),
    h("span", "or drop it here"),
    h("small", "CSV, Excel, Parquet, JSON Lines and more, with one row for each decision"),
  );
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    zone.classList.remove("over");
    take(event.dataTransfer.files[0]);
  };
  return zone;
}

function readingFields(reading) {
  const given = uploadRoute().parameters.filter(
    (each) => each.in === "query" && !["name", "append_to"].includes(each.name),
  );
  return [...given, { name: "charset", schema: { type: "string" } }].map(({ name, schema }) =>
    schemaField(reading, name, schema, ["file", name]),
  );
}

function headersFor(fileName, charset) {
  const { "Content-Type": types, "Content-Encoding": encodings } = uploadRoute()["x-suffixes"];
  const suffixes = fileName.toLowerCase().match(/\.[^.]*/g) ?? [];
  const encoding = encodings[suffixes.at(-1)];
  const type = types[suffixes.at(encoding ? -2 : -1)];
  if (!type)
    throw new Error(
      `This kind of file cannot be read. Save it as one of ${Object.keys(types).join(", ")}.`,
    );
  return {
    "Content-Type": charset ? `${type}; charset=${charset}` : type,
    "Content-Encoding": encoding ?? "identity",
  };
}

/** A name in use would be moved to the new log, under the feet of whoever asks by it. */
async function freeName(fileName) {
  const plain = fileName
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.-]+/g, "-");
  const [, stem, suffix] = plain.match(/^(.*?)((?:\.\w{1,8}){0,2})$/);
  const start = stem.replace(/^[\W_]+|-+$/g, "").slice(0, 70) || "log";
  for (let copy = 1; ; copy++) {
    const name = `${start}${copy > 1 ? `-${copy}` : ""}${suffix}`;
    if (!(await find(path("datasets", name)))) return name;
  }
}
