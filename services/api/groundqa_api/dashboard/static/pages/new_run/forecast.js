// What a run would do: how many frames it makes, which dataset gets them, and where it sends them.

import { get } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { baseName, count, number } from "../../lib/format.js";
import { destination, notice } from "../../parts/notices.js";

/** The element has `show(spec, reading)` and `setFrameCount(count)`. */
export function forecast({ picture_hosts: hosts, default_author: defaultAuthor }) {
  const [frames, dataset, sent] = [h("div"), h("div"), h("div.stack.tight")];
  let [spec, reading, frameCount] = [{}, {}, undefined];

  const showFrames = whenChanged(frames, async (viewsOf, range, total) => {
    const { start_index: start = 0, stop_index: stop = Infinity, stride = 1 } = range;
    const chosen = Math.ceil((Math.min(stop, total) - start) / stride);
    if (!(chosen > 0 && Number.isFinite(chosen))) return null;
    if (!viewsOf) return h("p.muted", `${count(chosen, "frame")} will be made.`);
    patch(frames, h("p.muted", "Counting the distinct views…"));
    const views = await get("/previews/distinct-views", { ...viewsOf, ...range });
    const kept = `${views.is_estimate ? "About " : ""}${number(views.distinct_count)}`;
    return h("p.muted", `${kept} of ${count(chosen, "frame")} add a new view, and will be made.`);
  });

  const showDataset = whenChanged(dataset, async (output) => {
    const [found] = output ? (await get("/datasets", { output })).items : [];
    return found && notice(found.shared ? "warn" : "accent", extension(found));
  });

  function update() {
    const { start_index, stop_index, stride, recording, output, distinct_views: distinct } = spec;
    const range = { start_index, stop_index, stride };
    showFrames(distinct && reading, range, recording ? frameCount : undefined);
    showDataset(output ?? (recording && `${baseName(recording).replace(/\.\w+$/, "")}-frames`));
    const author = recording && !spec.objects && (spec.author_model ?? defaultAuthor);
    const models = new Set(author ? [author, spec.oracle_model ?? author] : []);
    patch(sent, [...models].map((model) => destination(model, hosts[model])));
  }

  return Object.assign(h("div.stack.tight.forecast", { role: "status" }, frames, dataset, sent), {
    show(...latest) {
      [spec, reading] = latest;
      update();
    },
    setFrameCount(latest) {
      frameCount = latest;
      update();
    },
  });
}

const extension = ({ name, shared, frame_count: frames }) =>
  `This run will extend your dataset “${name}”, which has ${count(frames ?? 0, "frame")}` +
  `${shared ? " and is shared with the lab" : ""}. For a new one, give another dataset name.`;

/** Fills `element` from `render(...inputs)` when the inputs change. Only the last answer counts. */
function whenChanged(element, render) {
  let shown;
  return async (...inputs) => {
    const key = JSON.stringify(inputs);
    if (key === shown) return;
    shown = key;
    // A spec that cannot be forecast is explained by the preview, or when it is sent.
    const content = await render(...inputs).catch(() => null);
    if (key === shown) patch(element, content);
  };
}
