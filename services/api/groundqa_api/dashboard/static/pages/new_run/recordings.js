// Picking a recording, or uploading one.

import { get, send, upload } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { bytes, percent } from "../../lib/format.js";
import { session } from "../../lib/session.js";
import { action, confirmed } from "../../parts/actions.js";
import { bar } from "../../parts/figures.js";
import { field, options, select } from "../../parts/forms.js";
import { failure, notice } from "../../parts/notices.js";

export async function listRecordings() {
  const recordings = [];
  for (let total = 1; recordings.length < total;) {
    const page = await get("/recordings", { offset: recordings.length, limit: 1000 });
    recordings.push(...page.items);
    total = page.items.length ? page.total : 0;
  }
  return recordings;
}

export function recordingPicker(recordings) {
  const picker = select("recording", [], "", showButtons);
  const [buttons, state] = [h("div.row"), h("div", { role: "status" })];
  const file = h("input", {
    type: "file",
    accept: ".db,.bag,.mcap,.db3,.yaml,.yml",
    hidden: true,
    onchange: () => file.files[0] && add(file.files[0]).finally(() => (file.value = "")),
  });
  const pathOf = (name) => `/recordings/${encodeURIComponent(name)}`;

  function offer(chosen) {
    const listed = recordings.map(({ name, size_bytes }) => [
      name,
      `${name} (${bytes(size_bytes)})`,
    ]);
    const blank = ["", listed.length ? "Choose a recording" : "None yet: upload one"];
    patch(picker, options([blank, ...listed]));
    picker.value = chosen;
    showButtons();
  }

  function showButtons() {
    const isOwn = recordings.some(({ name, uploaded }) => uploaded && name === picker.value);
    patch(
      buttons,
      h("button", { type: "button", onclick: () => file.click() }, "Upload…"),
      isOwn && action("Delete", remove, "quiet"),
    );
  }

  async function relist(chosen) {
    recordings = await listRecordings();
    offer(chosen);
    picker.dispatchEvent(new Event("change", { bubbles: true }));
  }

  async function add(content) {
    const showProgress = (share) =>
      patch(
        state,
        h(
          "div.progress.small",
          `Uploading ${content.name}`,
          bar([[share, "accent"]], 1, percent(share)),
        ),
      );
    try {
      const limit = session.user.limits.max_upload_mb * 2 ** 20;
      if (content.size > limit)
        throw new Error(`the file is over this server's limit of ${bytes(limit)}`);
      showProgress(0);
      const { name } = await upload("PUT", pathOf(content.name), content, showProgress);
      const isCalibration = /\.ya?ml$/.test(name);
      if (isCalibration) picker.form.elements.calibration.value = name;
      patch(
        state,
        notice("good", isCalibration ? `Calibration set to ${name}` : `Uploaded ${name}`),
      );
      await relist(isCalibration ? picker.value : name);
    } catch (error) {
      patch(state, failure(error));
    }
  }

  async function remove() {
    const name = picker.value;
    if (
      !(await confirmed(`Delete ${name}?`, "Datasets that were made from it are kept.", "Delete"))
    )
      return;
    await send("DELETE", pathOf(name));
    patch(state);
    await relist("");
  }

  offer(recordings.length === 1 ? recordings[0].name : "");
  const hint = "A Go2 Memory2 database, a ROS 1 bag, or a ROS 2 .mcap or .db3 file.";
  return h(
    "div.stack.tight",
    h("div.beside", field("Recording", picker, hint), buttons),
    file,
    state,
  );
}
