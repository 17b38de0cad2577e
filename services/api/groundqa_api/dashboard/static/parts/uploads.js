// What the pages of tick logs and challenge scores share: a form of files, and deleting.

import { send, upload } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { action, confirmed, openDialog } from "./actions.js";
import { bar } from "./figures.js";
import { fieldError, form } from "./forms.js";

/** A dialog that posts its fields as a form. `required` names the file that it must have. */
export function uploadDialog({ title, path, fields, required, verb, done }) {
  const state = h("div.progress.small");
  const showProgress = (share) =>
    patch(state, share < 1 ? "Uploading" : "Reading", bar([[share, "accent"]], 1, percent(share)));

  async function submit(element) {
    const body = new FormData();
    for (const [name, value] of new FormData(element)) {
      if (value instanceof File ? value.name : value) body.append(name, value);
    }
    if (!body.has(required)) throw fieldError(required, "choose a file");
    const result = await upload("POST", path, body, showProgress).finally(() => patch(state));
    dialog.close();
    done(result);
  }

  const dialog = openDialog(
    title,
    form(submit, fields, state, h("div.row", h("button.primary", verb))),
  );
}

export const deleteButton = (name, path, deleted) =>
  action(
    "Delete",
    async () => {
      if (await confirmed(`Delete ${name}?`, "This cannot be undone.", "Delete"))
        await send("DELETE", path).then(deleted);
    },
    "quiet",
  );
