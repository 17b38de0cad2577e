// A recording's frames with their 3D points drawn on them, which shows a bad calibration.

import { get, request, url } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { count, duration, number } from "../../lib/format.js";
import { withLabels } from "../../lib/wording.js";
import { separated, table } from "../../parts/figures.js";
import { empty, loading, notice } from "../../parts/notices.js";
import { uploadCount } from "./files.js";

/** The element has `show(reading)`. `onSummary` is told what the recording holds, or null. */
export function preview(onSummary, labels) {
  const element = h("div.preview");
  const inWords = (message) => withLabels(message, labels());
  let shown;

  async function show(reading) {
    const key = JSON.stringify([reading, uploadCount()]);
    if (key === shown) return;
    shown = key;
    onSummary(null);
    if (!reading.recording) {
      const advice = "Choose one to see its frames with their 3D points drawn on them.";
      return element.replaceChildren(empty("No recording chosen", advice));
    }
    element.replaceChildren(h("div.card", loading("Reading the recording")));
    try {
      const summary = await get("/previews/recording", reading);
      if (key !== shown) return;
      onSummary(summary);
      element.replaceChildren(described(summary, reading, inWords));
    } catch (error) {
      if (key !== shown) return;
      shown = null;
      element.replaceChildren(notice("bad", inWords(error.message)));
    }
  }

  return Object.assign(element, { show });
}

function described(summary, reading, inWords) {
  const { format, frame_count: frames, duration_s: seconds, streams, problems, notes } = summary;
  const rows = Object.entries(streams).map(([name, stream]) => [
    [name, h("div.small.muted", stream.first_message)],
    number(stream.message_count),
    stream.is_used && h("span.pill.good", "Used"),
  ]);
  return h(
    "section.card.stack",
    h(
      "div.spread",
      h("h2", "Preview"),
      h("span.muted", separated(format, count(frames, "frame"), seconds && duration(seconds))),
    ),
    frames > 0 && scrubber(frames, reading, inWords),
    problems.map((problem) => notice("warn", inWords(problem))),
    notes.map((note) => notice("muted", inWords(note))),
    h(
      "details",
      h("summary", count(rows.length, "stream")),
      table(["Stream", "Messages#", ""], rows),
    ),
  );
}

function scrubber(frames, reading, inWords) {
  const [picture, problem, caption] = [
    h("img.overlay", { hidden: true }),
    h("div"),
    h("span.number"),
  ];
  const slider = h("input", {
    type: "range",
    max: frames - 1,
    value: 0,
    "aria-label": "Frame",
    oninput: draw,
  });
  let isDrawing = false;

  // One request at a time, and then one for wherever the slider has got to.
  async function draw() {
    const frame = slider.value;
    patch(caption, `Frame ${frame}`);
    if (isDrawing) return;
    isDrawing = true;
    try {
      const jpeg = await (
        await request("GET", url("/previews/overlay", { ...reading, frame }))
      ).blob();
      const previous = picture.src;
      Object.assign(picture, {
        src: URL.createObjectURL(jpeg),
        alt: `Frame ${frame} with its point cloud`,
        hidden: false,
      });
      await picture.decode();
      URL.revokeObjectURL(previous);
      patch(problem);
    } catch (error) {
      picture.hidden = true;
      patch(problem, notice("bad", inWords(error.message)));
    }
    isDrawing = false;
    if (slider.value !== frame) draw();
  }

  draw();
  const advice =
    "Dots run from red for near to blue for far. Their edges should follow the objects' edges.";
  return h(
    "div.stack.tight",
    picture,
    problem,
    h("div.scrubber", slider, caption),
    h("p.hint", advice),
  );
}
