// Choosing, uploading and deleting recordings, and the files that say how to read one.

import { upload, url } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { setValue } from "../../lib/drafts.js";
import { bytes } from "../../lib/format.js";
import { session } from "../../lib/session.js";
import { confirmed, deleteButton } from "../../parts/actions.js";
import { reportLink } from "../../parts/figures.js";
import { field, fieldError, options, select } from "../../parts/forms.js";
import { failure, notice, toast } from "../../parts/notices.js";
import { finished, taskProgress } from "../../parts/tasks.js";
import { uploadProgress } from "../../parts/uploads.js";

// An upload goes on while other pages are shown, so it is kept here and not in the form.
const uploads = new Map(); // by the key of its field
const news = new EventTarget();

let arrivals = 0;

/** It rises with each upload, which may give an old name new content. */
export const uploadCount = () => arrivals;

const pathOf = (name) => `/recordings/${encodeURIComponent(name)}`;

/** Until a file has arrived, its field still names the one before. */
export function checkNoUpload() {
  for (const [key, { name }] of uploads) {
    throw fieldError(key, `wait until ${name} is uploaded, or cancel the upload`);
  }
}

/** The element has `showButtons()`. `onChosen` hears of each other recording. */
export function recordingPicker(shelf, onChosen, signal) {
  const picker = select("recording", [], "", () => {
    onChosen();
    showButtons();
  });
  const removal = h("div");
  const sender = uploader(picker, shelf, signal, (name) => {
    if (!shelf.isFile(name)) return choose(picker, name);
    picker.form.querySelector(".option-files").closest("details").open = true;
    return `${name} is no recording. Use it or delete it under “How the recording is read”.`;
  });

  function offer(chosen) {
    const { recordings } = shelf;
    const label = ({ name, size_bytes: size, uploaded }) =>
      `${name} (${uploaded ? "your upload, " : ""}${bytes(size)})`;
    const blank = ["", recordings.length ? "Choose a recording" : "None yet: upload one"];
    picker.replaceChildren(...options([blank, ...recordings.map((one) => [one.name, label(one)])]));
    setValue(picker, chosen);
  }

  function showButtons() {
    const name = picker.value;
    const deleted = async () => {
      choose(picker, "");
      await shelf.relist();
    };
    const consequence = "Datasets that were made from it are kept.";
    const isOwn = shelf.isOwnRecording(name);
    patch(removal, isOwn && deleteButton(name, pathOf(name), deleted, consequence));
  }

  offer(shelf.recordings.length === 1 ? shelf.recordings[0].name : "");
  shelf.addEventListener("change", () => offer(picker.value));
  const hint = "A ROS bag or a Go2 database. To upload a folder, zip it.";
  const element = h(
    "div.stack.tight",
    h("div.beside", field("Recording", picker, hint), h("div.row", sender.button, removal)),
    sender.state,
  );
  return Object.assign(element, { showButtons });
}

/** The user's calibrations and masks. The element has `fieldFor(label, control)`. */
export function optionFiles(shelf, signal) {
  const [list, names] = [h("div.stack.tight"), h("datalist", { id: "option-files" })];
  const controls = [];

  function row({ name, size_bytes: size }) {
    const deleted = () => {
      for (const control of controls) if (control.value === name) choose(control, "");
      return shelf.relist();
    };
    const link = reportLink(`/dashboard/files/${encodeURIComponent(name)}`, name);
    return h(
      "div.spread.nowrap",
      { "data-key": name },
      h("span", link, h("span.muted.small", ` ${bytes(size)}`)),
      deleteButton(name, pathOf(name), deleted, "Datasets that were made with it are kept."),
    );
  }

  function show() {
    const { files } = shelf;
    patch(list, files.length > 0 && [h("p.label", "Your uploaded files"), files.map(row)]);
    patch(names, options(files.map(({ name }) => name)));
  }

  function fieldFor(label, control, hint) {
    controls.push(control);
    control.setAttribute("list", names.id);
    const sender = uploader(control, shelf, signal, (name) =>
      shelf.isFile(name)
        ? choose(control, name)
        : `${name} is a recording. Use it or delete it under “Recording”.`,
    );
    sender.button.setAttribute("aria-label", `Upload: ${label}`);
    return h(
      "div.stack.tight.whole-row",
      h("div.beside", field(label, control, hint), h("div.row", sender.button)),
      sender.state,
    );
  }

  show();
  shelf.addEventListener("change", show);
  return Object.assign(h("div.whole-row.option-files", list, names), { fieldFor });
}

export function choose(control, name) {
  setValue(control, name);
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
}

/**
 * A button that uploads a file for `control`, and an element that shows how that goes.
 * `arrived(name)` chooses the file, or returns where it went instead.
 */
function uploader(control, shelf, signal, arrived) {
  const [key, progress, problem] = [control.name, h("div"), h("div")];
  const file = h("input", { type: "file", hidden: true, "data-for": key, onchange: start });

  async function start(event) {
    event.stopPropagation();
    const [content] = file.files;
    file.value = "";
    if (!content) return;
    patch(problem);
    const name = content.name.replace(/\.zip$/i, ""); // the server unpacks a zip
    const consequence = "Your earlier upload is kept until this one has arrived.";
    const replaces = shelf.isFile(name) || shelf.isOwnRecording(name);
    if (replaces && !(await confirmed(`Replace ${name}?`, consequence, "Replace"))) return;
    transfer(key, content, replaces);
  }

  function showProgress() {
    const { name, share, cancel, task } = uploads.get(key) ?? {};
    button.disabled = Boolean(name);
    const stop = h("button.quiet", { type: "button", onclick: () => cancel.abort() }, "Cancel");
    const sending = name && h("div.beside.centred", uploadProgress(name, share), share < 1 && stop);
    patch(progress, taskProgress(task) ?? sending);
  }

  function place(name) {
    const elsewhere = arrived(name);
    if (elsewhere) patch(problem, notice("warn", elsewhere));
  }

  function onEnd(event) {
    const { key: ended, name, error } = event.detail;
    if (ended !== key) return;
    event.preventDefault();
    const show = (error) => patch(problem, failure(error));
    control.dispatchEvent(new Event("input", { bubbles: true }));
    if (error) show(error);
    else event.detail.settled = shelf.relist().then(() => place(name), show);
  }

  const button = h("button", { type: "button", onclick: () => file.click() }, "Upload…");
  news.addEventListener("progress", showProgress, { signal });
  news.addEventListener("end", onEnd, { signal });
  control.addEventListener("change", () => patch(problem));
  showProgress();
  return { button, state: h("div.stack.tight", { role: "status" }, file, progress, problem) };
}

async function transfer(key, content, replace) {
  const pending = { name: content.name, share: 0, cancel: new AbortController() };
  const detail = { key };
  const onProgress = (share, task) => {
    Object.assign(pending, { share, task });
    news.dispatchEvent(new Event("progress"));
  };
  uploads.set(key, pending);
  onProgress(0);
  try {
    const limit = session.user.limits.max_upload_mb * 2 ** 20;
    if (content.size > limit) {
      throw new Error(`the file is over this server's limit of ${bytes(limit)}`);
    }
    const path = url(pathOf(content.name), { replace: replace || null });
    const { name, task } = await upload("PUT", path, content, onProgress, pending.cancel.signal);
    if (task) await finished(task, (state) => onProgress(1, state));
    detail.name = name;
    arrivals += 1;
  } catch (error) {
    detail.error = error;
  }
  const isUnheard = news.dispatchEvent(new CustomEvent("end", { detail, cancelable: true }));
  if (isUnheard && detail.error) toast("bad", `${content.name} failed: ${detail.error.message}`);
  else if (isUnheard) toast("good", `Uploaded ${content.name}. Choose it in a new run.`);
  await detail.settled;
  uploads.delete(key);
  onProgress(1);
}
