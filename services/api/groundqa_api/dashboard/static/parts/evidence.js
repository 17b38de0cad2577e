// A question's image with its evidence drawn, and the measurements behind its answer.

import { h, svg } from "../lib/dom.js";
import { count, metres, percent, words } from "../lib/format.js";
import { separated, table } from "./figures.js";

export const imageUrl = (runId, frame) => `/runs/${runId}/images/${frame}`;

/** `lines` is how many captions would fit down the picture: fewer for a small one. */
export function evidencePicture(runId, question, lines) {
  const { frame, width, height, instances } = question;
  const size = Math.max(height, width * 0.6) / lines;
  const sureLast = instances.toSorted((a, b) => !a.doubt - !b.doubt);
  return svg(
    "svg.evidence",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": `Frame ${frame}. ${instances.map(caption).join("; ") || "Nothing was detected"}`,
      // A reused element would show the last frame's image under this frame's evidence.
      "data-key": frame,
    },
    svg("image", { href: imageUrl(runId, frame), width, height }),
    sureLast.map(outline),
    svg("g.captions", captions(instances, width, size)),
  );
}

const caption = ({ name, range_m: range }) => (range === null ? name : `${name} ${metres(range)}`);

const tone = (instance) => (instance.doubt ? "doubtful" : "sure");

function outline(instance) {
  const [left, top, right, bottom] = instance.box_xyxy;
  return svg(
    "g",
    { class: tone(instance) },
    instance.mask_path && svg("path.mask", { d: instance.mask_path }),
    svg("path.points", { d: instance.support_uvr.map(([u, v]) => `M${u} ${v}h0`).join("") }),
    svg("path.box", { d: `M${left} ${top}H${right}V${bottom}H${left}Z` }),
  );
}

/** Sure instances first, and none that would cover another. The table has them all. */
function captions(instances, width, size) {
  const placed = [];
  for (const instance of instances.toSorted((a, b) => !b.doubt - !a.doubt)) {
    if (instance.doubt && instance.range_m === null) continue;
    const text = caption(instance);
    const length = 0.66 * size * text.length;
    const x = Math.max(Math.min(instance.box_xyxy[0], width - length), size / 4);
    const y = Math.max(instance.box_xyxy[1] - size / 3, size);
    const covers = (other) =>
      Math.abs(other.y - y) < size && other.x < x + length && x < other.x + other.length;
    if (!placed.some(covers)) placed.push({ x, y, length, text, style: tone(instance) });
  }
  return placed.map(({ x, y, text, style }) =>
    svg("text", { x, y, "font-size": size, class: style }, text),
  );
}

export const legend = () =>
  h(
    "p.legend.small.muted",
    h("span.key.sure", "sure"),
    h("span.key.doubtful", "doubtful"),
    h("span.key.dots", "points measured"),
  );

export const outcome = ({ answer, reason }) =>
  answer === null ? h("span.pill.warn", words(reason)) : h("span.answer", answer);

export function measurements({ instances }) {
  const rows = instances.map((one) => [
    [one.name, one.doubt && h("div.small.warn", one.doubt)],
    one.confidence === null ? "" : percent(one.confidence),
    range(one),
  ]);
  return rows.length > 0 && table(["Object", "Confidence#", "Range#"], rows);
}

function range({
  range_m: median,
  range_bounds_m: bounds,
  at_least_m: least,
  point_count: points,
}) {
  if (median === null) return least ? `beyond ${metres(least)}` : "not measured";
  const spread = bounds?.map((end) => end.toFixed(2)).join("–");
  return [
    metres(median),
    h("div.small.muted", separated(spread, points && count(points, "point"))),
  ];
}

/** Each tool call with its result, and each reply of the oracle's. */
export function trace({ trace: steps }) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const step = ({ tool, ...rest }) =>
    h(
      "li",
      h("strong", tool === undefined ? "oracle" : text(tool)),
      Object.entries(rest).map(([key, value]) => h("div", h("span.muted", `${key} `), text(value))),
    );
  return (
    steps.length > 0 &&
    h(
      "details",
      h("summary", `Trace, ${count(steps.length, "step")}`),
      h("ol.trace", steps.map(step)),
    )
  );
}
