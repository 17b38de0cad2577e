// The objects that the models find in a recording, each with a crop. Ticking one fills Objects.

import { get, send, url } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { checkbox } from "../../parts/forms.js";
import { failure, notice } from "../../parts/notices.js";
import { finished, taskProgress } from "../../parts/tasks.js";
import { choose, uploadCount } from "./files.js";
import { asText, names } from "./spec.js";

/** The element has `show(reading)`. `objects()` gives the control that the ticks fill. */
export function foundNames(objects, signal) {
  const [state, list] = [h("div", { role: "status" }), h("div.found-names")];
  const button = h("button", { type: "button", onclick: find }, "Find objects");
  let [reading, shown] = [{}, undefined];

  const isSame = (a, b) => a.toLowerCase() === b.toLowerCase();

  function tick({ target: { value, checked } }) {
    const others = names(objects().value).filter((name) => !isSame(name, value));
    choose(objects(), asText(checked ? [...others, value] : others, "names"));
  }

  function showTicks() {
    const listed = names(objects().value);
    for (const box of list.querySelectorAll("input")) {
      box.checked = listed.some((name) => isSame(name, box.value));
    }
  }

  function card({ name, frame, crop }) {
    const picture = h("img", { src: blobUrl(crop), alt: "", title: `Frame ${frame}` });
    picture.onload = () => URL.revokeObjectURL(picture.src);
    return checkbox(null, [name, picture], { value: name, oninput: tick });
  }

  async function find() {
    const asked = shown;
    const isWanted = () => asked === shown && !signal.aborted;
    button.disabled = true;
    list.replaceChildren();
    try {
      const { task } = await send("POST", url("/previews/names", reading));
      await finished(task, (latest) => {
        if (!isWanted()) throw new Error("another recording was chosen");
        patch(state, taskProgress(latest));
      });
      const found = (await get(`/previews/names/${task.id}`)).names;
      if (!isWanted()) return;
      const none = "The models are sure of no everyday object in it. Type the names yourself.";
      const advice = "Tick those to ask about. With Objects empty, the run finds them all.";
      patch(state, found.length ? h("p.hint", advice) : notice("warn", none));
      list.replaceChildren(...found.map(card));
      showTicks();
    } catch (error) {
      if (!isWanted()) return;
      patch(state, failure(error));
    }
    button.disabled = false;
  }

  function show(latest) {
    const key = JSON.stringify([latest, uploadCount()]);
    if (key === shown) return showTicks();
    [reading, shown] = [latest, key];
    button.disabled = !reading.recording;
    patch(state);
    list.replaceChildren();
  }

  return Object.assign(h("div.stack.tight", h("div.row", button), state, list), { show });
}

/** The page's policy allows no `data:` pictures. */
function blobUrl(dataUrl) {
  const bytes = Uint8Array.from(atob(dataUrl.split(",")[1]), (byte) => byte.charCodeAt(0));
  return URL.createObjectURL(new Blob([bytes], { type: "image/jpeg" }));
}
