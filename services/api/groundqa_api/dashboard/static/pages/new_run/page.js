import { get, send } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { baseName, count } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { go, setTitle } from "../../lib/router.js";
import { openDialog } from "../../parts/actions.js";
import { heading } from "../../parts/figures.js";
import { field, fieldError, form } from "../../parts/forms.js";
import { preview } from "./preview.js";
import { listRecordings, recordingPicker } from "./recordings.js";
import { fillSpec, frameFields, questionFields, READING, readSpec } from "./spec_fields.js";

export function newRunPage({ query, signal }) {
  setTitle("New run");
  const [page, loaded] = [h("div.stack"), new AbortController()];
  const like = () => query.like && get(`/runs/${encodeURIComponent(query.like)}`);
  page.append(
    live(AbortSignal.any([signal, loaded.signal]), {
      load: () => Promise.all([listRecordings(), get("/previews/authors"), like()]),
      render(found) {
        loaded.abort(); // from here on the form is the user's
        page.replaceChildren(...editor(...found));
      },
    }),
  );
  return page;
}

function editor(recordings, authors, like) {
  const plan = h("span.muted");
  let frameCount = null;
  let attempt = {};

  async function submit() {
    const spec = readSpec(fields);
    if (!spec.recording) throw fieldError("recording", "choose a recording, or upload one");
    // The same key again, so that pressing twice after a lost answer cannot start two runs.
    const text = JSON.stringify(spec);
    if (attempt.text !== text)
      attempt = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const run = await send("POST", "/runs", spec, { "Idempotency-Key": attempt.key });
    go(`runs/${run.id}`);
  }

  function showPlan() {
    const { start_index: start = 0, stop_index: stop = Infinity, stride = 1 } = readSpec(fields);
    const frames = Math.ceil((Math.min(stop, frameCount) - start) / stride);
    patch(plan, frames > 0 && Number.isFinite(frames) && `${count(frames, "frame")} will be made`);
  }

  function showPreview() {
    const spec = readSpec(fields);
    pictures.show(Object.fromEntries(["recording", ...READING].map((key) => [key, spec[key]])));
    showPlan();
  }

  function fill(spec) {
    const wanted = [spec.recording, baseName(spec.recording)];
    const isIt = ({ name }) =>
      wanted.some((one) => [name, name.replace(/\.\w+$/, "")].includes(one));
    fillSpec(fields, { ...spec, recording: recordings.find(isIt)?.name ?? spec.recording });
    fields.elements.recording.dispatchEvent(new Event("change", { bubbles: true }));
  }

  const pictures = preview((frames) => {
    frameCount = frames;
    showPlan();
  });
  const fields = form(
    submit,
    recordingPicker(recordings),
    frameFields(),
    questionFields(authors),
    h("div.row", h("button.primary", "Start the run"), plan),
  );
  fields.addEventListener("change", showPreview);
  fields.addEventListener("input", showPlan);
  if (like) fill({ ...like.spec, output: baseName(like.output) });
  showPreview();

  const paste = h("button", { onclick: () => pasteSpec(fill) }, "Paste a spec");
  return [
    heading(
      "New run",
      "Only the recording is required. The name of an existing dataset resumes it.",
      paste,
    ),
    h("div.halves", h("div.card", fields), pictures),
  ];
}

function pasteSpec(fill) {
  const example = '{"recording": "office.db", "stride": 20, "objects": ["chair", "table"]}';
  const text = h("textarea", {
    name: "text",
    rows: 12,
    spellcheck: "false",
    placeholder: example,
    autofocus: true,
  });

  async function submit() {
    const spec = await send("POST", "/previews/spec", { text: text.value }).catch((error) => {
      throw fieldError("text", error.message);
    });
    fill(spec);
    dialog.close();
  }

  const content = form(
    submit,
    field("JSON or YAML", text),
    h("div.row", h("button.primary", "Fill in the form")),
  );
  const dialog = openDialog("Paste a spec", content);
}
