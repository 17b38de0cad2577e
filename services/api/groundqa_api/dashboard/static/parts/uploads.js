// Sending files with a progress bar.

import { upload } from "../lib/api.js";
import { connection } from "../lib/connection.js";
import { h, patch } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { openDialog } from "./actions.js";
import { bar } from "./figures.js";
import { fieldError, form } from "./forms.js";
import { toast } from "./notices.js";

export const uploadProgress = (name, share) =>
  h(
    "div.progress.small",
    `${share < 1 ? "Uploading" : "Reading"} ${name}`,
    bar([[share, "accent"]], 1, percent(share)),
  );

/**
 * A dialog that posts its fields. `required` names the files that it must have. `request(values)`
 * gives the path and the body to send, and `blame(error, values)` puts an error beside its field.
 * Closing it cancels the upload. If all was sent by then, a toast tells the outcome and `done`
 * is not called, since the user may be elsewhere.
 */
export function uploadDialog({ title, fields, required, verb, request, done, blame = blameItsFile }) {
  const state = h("div");
  const cancel = new AbortController();
  let sent = null;

  async function submit(element) {
    const values = new FormData();
    for (const [name, value] of new FormData(element)) {
      if (value instanceof File ? value.name : value) values.append(name, value);
    }
    const missing = required.find((name) => !values.has(name));
    if (missing) throw fieldError(missing, "choose a file");
    const { name } = values.get(required[0]);
    const showProgress = (share) => patch(state, uploadProgress(name, (sent = share)));
    showProgress(0);
    try {
      const result = await upload("POST", ...request(values), showProgress, cancel.signal);
      if (!dialog.open) return announce(result);
      dialog.close();
      done(result);
    } catch (error) {
      if (cancel.signal.aborted) toast("muted", `The upload of ${name} was cancelled.`);
      else if (!dialog.open) toast("bad", `${name} was not added: ${error.message}`);
      throw blame(error, values);
    } finally {
      sent = null;
      patch(state);
    }
  }

  const dialog = openDialog(
    title,
    form(submit, fields, state, h("div.row", h("button.primary", verb))),
  );
  dialog.addEventListener("close", () => sent !== null && sent < 1 && cancel.abort());
}

/** Tells of something that was made after its dialog was closed. */
export function announce({ name, task, warnings = [] }) {
  const state = `${name} is ${task ? "being built" : "ready"}.`;
  toast(warnings.length ? "warn" : "good", [state, ...warnings].join(" "));
  connection.dispatchEvent(new Event("changed"));
}

/**
 * An error goes beside the field that the server blames, or else the file that it names. The
 * server writes odd characters as "_".
 */
function blameItsFile(error, values) {
  if (values.has(error.field)) return fieldError(error.field, error.message);
  const plain = (text) => text.replace(/[^\p{L}\p{N}_. -]/gu, "_");
  const isNamed = ({ name }) =>
    name && (plain(error.message).includes(plain(name)) || isZipError(name, error));
  const [key] = [...values].find(([, value]) => isNamed(value)) ?? [];
  return key ? fieldError(key, error.message) : error;
}

const isZipError = (name, error) => /\.zip$/i.test(name) && /\bthe zip\b/.test(error.message);
