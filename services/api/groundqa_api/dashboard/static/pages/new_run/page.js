// The form that starts a run, beside a preview of its recording.

import { get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { live } from "../../lib/live.js";
import { amend, go, setTitle } from "../../lib/router.js";
import { openDialog } from "../../parts/actions.js";
import { heading } from "../../parts/figures.js";
import { field, fieldError, form, labelsOf } from "../../parts/forms.js";
import { toast } from "../../parts/notices.js";
import { checkNoUpload, optionFiles, recordingPicker } from "./files.js";
import { forecast } from "./forecast.js";
import { foundNames } from "./found_names.js";
import { preview } from "./preview.js";
import { loadShelf } from "./shelf.js";
import { fillSpec, readSpec } from "./spec.js";
import { specFields } from "./spec_fields.js";

const TYPING_PAUSE_MS = 400;

export function newRunPage({ query, signal }) {
  setTitle("New run");
  const [page, loaded] = [h("div.stack"), new AbortController()];

  async function load() {
    const [shelf, options, authors, described] = await Promise.all([
      loadShelf(),
      ...["/previews/options", "/previews/authors", "/dashboard/form"].map((path) => get(path)),
    ]);
    const offer = { shelf, options, ...authors, ...described };
    return [offer, query.like && (await specOfRun(query.like, offer))];
  }

  function render([offer, reused]) {
    loaded.abort(); // from here on the form is the user's
    editor(page, offer, signal, reused);
  }

  page.append(live(AbortSignal.any([signal, loaded.signal]), { load, render }));
  return page;
}

/** A run keeps its spec with the end settled. That is left open again. */
async function specOfRun(id, { options }) {
  const run = await get(`/runs/${encodeURIComponent(id)}`);
  const spec = await specIn(JSON.stringify(run.spec));
  const summary = await get("/previews/recording", readingOf(spec, options)).catch(() => ({}));
  if (spec.stop_index === summary.frame_count) delete spec.stop_index;
  return spec;
}

/** The part of a spec that says which recording to read, and how. */
const readingOf = (spec, options) =>
  Object.fromEntries(["recording", ...options.map(({ key }) => key)].map((key) => [key, spec[key]]));

const specIn = async (text) => (await send("POST", "/dashboard/spec", { text })).spec;

function editor(page, offer, signal, reused) {
  const optionKeys = offer.options.map(({ key }) => key);
  let attempt = {};
  let pause;

  async function submit() {
    checkNoUpload();
    const filled = readSpec(fields, offer.defaults);
    const { spec, errors } = filled;
    if (errors.length || !spec.recording) throw await outlook.check(filled);
    // The same key again, so that pressing twice after a lost answer cannot start two runs.
    const text = JSON.stringify(spec);
    if (attempt.text !== text)
      attempt = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const headers = { "Idempotency-Key": attempt.key };
    const run = await send("POST", "/runs", spec, headers).catch(async (error) => {
      if (signal.aborted) toast("bad", `The run was not started: ${error.message}`);
      // A refusal stops at the first fault, and the forecast finds them all.
      const all = error.status === 422 && (await outlook.check(filled)).errors;
      throw all.length ? { errors: all } : error;
    });
    if (!signal.aborted) go(`runs/${run.id}`);
  }

  function showOutlook() {
    if (signal.aborted) return;
    const filled = readSpec(fields, offer.defaults);
    const reading = readingOf(filled.spec, offer.options);
    pictures.show(reading);
    found.show(reading);
    outlook.show(filled);
  }

  /** Topics and calibration belong to one recording, so they do not pass to the next. */
  function forgetOptions() {
    for (const key of optionKeys) fields.elements[key].value = "";
  }

  function adapt(summary) {
    if (summary || !fields.elements.recording.value) questions.adaptTo(summary);
  }

  function reset() {
    fields.reset();
    fields.showErrors(null);
    fields.dispatchEvent(new Event("change"));
    picker.showButtons();
  }

  /** Resolves to the form's errors. A spec that names no recording is for the chosen one. */
  async function fill(spec) {
    const recording = spec.recording ?? fields.elements.recording.value;
    const unknown = fillSpec(fields, { ...spec, recording }, offer);
    fields.dispatchEvent(new Event("change"));
    picker.showButtons();
    // What is checked is the form as it now stands, in which "2" has become a number.
    const { errors } = await outlook.check(readSpec(fields, offer.defaults));
    return { errors: [...errors, ...unknown] };
  }

  async function fillPasted(spec) {
    await shelf.relist(); // it may name a file just uploaded
    return fill(spec);
  }

  const { shelf } = offer;
  const picker = recordingPicker(shelf, forgetOptions, signal);
  const files = optionFiles(shelf, signal);
  const found = foundNames(() => fields.elements.objects, signal);
  const questions = specFields(offer, files, found);
  const outlook = forecast(
    () => labelsOf(fields),
    (key) => fields.clearError(key),
  );
  const pictures = preview(adapt, () => labelsOf(fields));
  const fields = form(
    submit,
    picker,
    questions,
    h(
      "div.spread",
      h("button.primary", "Start the run"),
      h("button.quiet", { type: "button", onclick: reset }, "Reset the form"),
    ),
    outlook, // last, so that no button moves from under a click when it changes
  );
  fields.addEventListener("change", showOutlook);
  fields.addEventListener("input", ({ target }) => {
    clearTimeout(pause);
    // Half the name of a topic or a file would only give an error.
    if (!optionKeys.includes(target.name)) pause = setTimeout(showOutlook, TYPING_PAUSE_MS);
  });

  const onclick = () => pasteSpec(fillPasted, fields.showErrors);
  const paste = h("button", { onclick }, "Paste a spec");
  page.replaceChildren(
    heading("New run", "Only the recording is required.", paste),
    h("div.halves", h("div.card", fields), pictures),
  );
  picker.showButtons();
  questions.revealFilled();
  if (!reused) return showOutlook();
  amend({ like: "" }); // so that a reload keeps later edits
  fill(reused).then(fields.showErrors);
}

function pasteSpec(fill, showErrors) {
  const example = '{"recording": "office.db", "stride": 20, "objects": ["chair", "table"]}';
  const text = h("textarea", {
    name: "text",
    rows: 12,
    spellcheck: "false",
    placeholder: example,
    autofocus: true,
  });

  async function submit() {
    const spec = await specIn(text.value).catch((error) => {
      const lineOf = (_, line) => (line ? `line ${line}: ` : "");
      throw fieldError("text", error.message.replace(/^(?:the )?text(?::(\d+))?: /, lineOf));
    });
    // Until the form is filled, the dialog keeps Start from sending what it held before.
    const errors = await fill(spec);
    dialog.close();
    showErrors(errors);
  }

  const content = form(
    submit,
    field("JSON or YAML", text),
    h("div.row", h("button.primary", "Fill in the form")),
  );
  const dialog = openDialog("Paste a spec", content);
}
