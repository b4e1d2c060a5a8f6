// The form that puts a question to one log.

import { get, path, post } from "../api.js";
import { button, fill, h } from "../dom.js";
import { cards, schemaField } from "../form/controls.js";
import {
  draftOf,
  guessedDraft,
  hasTarget,
  keepDraft,
  keptDraft,
  requestOf,
} from "../form/draft.js";
import { clearFaults, showFault } from "../form/faults.js";
import { candidates, listActions, target } from "../form/policies.js";
import { roles } from "../form/roles.js";
import { scorecard } from "../form/scorecard.js";
import { settings } from "../form/settings.js";
import { policyName } from "../form/targets.js";
import { requestFields } from "../schema.js";
import { counted, dated, nameOf, QUESTIONS } from "../words.js";
import { rowsTable } from "./preview.js";
import { uploader } from "./upload.js";

const PREVIEW_ROWS = 5;

/** With `runId`, the form starts from that run's request, and shows its error if it failed. */
export async function askView(signal, id, runId) {
  const [dataset, guesses] = await Promise.all([
    get(path("datasets", id)),
    get(path("datasets", id, "guesses")),
  ]);
  const [preview, job, summary] = await Promise.all([
    rowsTable(dataset, 0, PREVIEW_ROWS, "The first rows"),
    ...(runId ? [get(path("jobs", runId)), get(path("jobs", runId, "summary"))] : []),
  ]);
  const draft = job
    ? draftOf(job.analysis, summary.request, guesses)
    : (keptDraft(dataset, guesses) ?? guessedDraft(guesses));
  if (job && !signal.aborted) history.replaceState(null, "", `#/logs/${dataset.id}`);
  const form = new Form(dataset, guesses, draft);
  await form.open();
  if (job?.error) {
    const error = { ...job.error, message: job.error.detail };
    document
      .querySelector("main")
      .addEventListener("shown", () => form.refuse(error), { once: true, signal });
  }
  return [logCard(dataset, preview), form.node];
}

function logCard(dataset, preview) {
  const facts = [
    counted(dataset.n_rows, "row"),
    counted(dataset.columns.length, "column"),
    `stored ${dated(dataset.created_at)}`,
  ];
  return h(
    "section",
    h("p.question", "Your log"),
    h("h1", nameOf(dataset)),
    h("p.caption", facts.join(" · ")),
    preview,
    h("details", h("summary", "Replace the file, or read it another way"), uploader(dataset)),
  );
}

/** Holds the draft, and draws the form again whenever a choice changes what it must show. */
class Form {
  #opened = new Set();
  #sending = false;

  constructor(dataset, guesses, draft) {
    Object.assign(this, { dataset, guesses, draft });
    const keep = () => keepDraft(dataset, this.draft);
    this.node = h("form", {
      novalidate: true,
      oninput: keep,
      onchange: keep,
      onsubmit: (event) => this.#submit(event),
    });
  }

  async open() {
    await listActions(this);
    this.#draw();
  }

  get settings() {
    return (this.draft.settings[this.draft.analysis] ??= {});
  }

  /** A handler that makes a change and redraws. `focus` gives a selector, if the focus must move. */
  changing(change, focus) {
    return async (value) => {
      await change(value);
      // Wait until the focus has settled, as it has not when Tab commits a text.
      await new Promise(setTimeout);
      const { id } = document.activeElement;
      this.#draw();
      (focus ? this.node.querySelector(focus()) : document.getElementById(id))?.focus({
        preventScroll: !focus,
      });
    };
  }

  /** Shows the policies' names anew. A whole redraw would lose the click that ended the typing. */
  renamed = () => {
    const judging = this.node.querySelector("#judging");
    if (!judging) return;
    fill(judging, scorecard(this));
    this.draft.policies.forEach((policy, place) => {
      this.node.querySelector(`#policy-${place}-name`).placeholder = policyName(policy, place);
    });
  };

  /** Folded content, which stays open through a redraw. What counts in the answer starts on show. */
  more(key, title, content, entered) {
    const ontoggle = (event) => this.#opened[event.target.open ? "add" : "delete"](key);
    return h(
      "details",
      { open: entered.length > 0 || this.#opened.has(key), ontoggle },
      h("summary", title),
      content,
    );
  }

  refuse(problem) {
    return showFault(this.node, problem, this, this.node.querySelector("#outcome"));
  }

  #draw() {
    const { draft } = this;
    const fields = requestFields(draft.analysis);
    const choose = this.changing(async (analysis) => {
      draft.analysis = analysis;
      await listActions(this);
    });
    const guessed =
      draft.guessed && Object.keys(this.guesses.policies).length
        ? " What was filled in is a guess."
        : "";
    const steps = [
      [
        "Choose a question",
        null,
        cards("analysis", h("legend.unseen", "Question"), QUESTIONS, draft.analysis, choose),
      ],
      [
        "Say which column is what",
        draft.guessed && "Check each guess: the answer rests on it.",
        roles(this),
      ],
      fields.policies && [
        "Add the policies to compare",
        `A policy is a rule for choosing actions. Say what each would have done.${guessed}`,
        candidates(this),
      ],
      fields.policies && [
        "Say how to judge them",
        null,
        h("div", { id: "judging" }, scorecard(this)),
      ],
      hasTarget(draft.analysis) && [
        "Describe the policy",
        `A policy is a rule for choosing actions. Say what it would have done.${guessed}`,
        target(this),
      ],
      [
        "Run it",
        null,
        [
          fields.levels && h("div.grid", schemaField(this.settings, "levels", fields.levels)),
          settings(this),
          this.#runButton(),
        ],
      ],
    ];
    const step = ([title, caption, content], place) =>
      h(
        "section",
        h("h2", h("span.step", String(place + 1)), title),
        caption ? h("p.caption", caption) : null,
        content,
      );
    fill(this.node, steps.filter(Boolean).map(step));
    keepDraft(this.dataset, draft);
  }

  #runButton() {
    const afresh = this.changing(
      () => {
        this.draft = guessedDraft(this.guesses);
        this.#opened.clear();
        delete this.logged;
      },
      () => "input:checked",
    );
    return [
      h("div", { id: "outcome" }),
      h(
        "div.actions",
        h("button.primary", { id: "run" }, "Get the answer"),
        button("Start afresh", afresh, { kind: "link", id: "afresh" }),
        h("span.caption", { id: "checking", role: "status" }),
      ),
    ];
  }

  async #submit(event) {
    event.preventDefault();
    if (this.#sending) return;
    const status = this.node.querySelector("#checking");
    this.#sending = true;
    clearFaults(this.node);
    fill(status, "Checking the log…");
    try {
      const job = await post(path(this.draft.analysis, "jobs"), requestOf(this));
      if (this.node.isConnected) location.hash = `#/runs/${job.id}`;
    } catch (problem) {
      this.refuse(problem);
    } finally {
      this.#sending = false;
      fill(status);
    }
  }
}
