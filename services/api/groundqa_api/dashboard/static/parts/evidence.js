// A question's image with its evidence drawn, and the measurements behind its answer.

import { h, svg } from "../lib/dom.js";
import { count, metres, percent } from "../lib/format.js";
import { drawCaptions } from "./captions.js";
import { separated, table } from "./figures.js";

export const imageUrl = (runId, frame) => `/runs/${runId}/images/${frame}`;

const CAPTION_PX = 13;

/** Whether the question is over several views, and so not measured in its own frame alone. */
export const isStrip = ({ image_urls: addresses = [], plan_url: plan }) =>
  addresses.length > 2 || Boolean(plan);

/** The question's images in order, each with its evidence, and then the place from above. */
export function evidencePicture(id, question) {
  const { image_urls: addresses = [imageUrl(id, question.frame)], plan_url: plan } = question;
  // A strip's marks box its objects in every image. The last one's ranges are not what it asks.
  const instances = isStrip(question) && question.marks.length ? [] : question.instances;
  const pictures = addresses.map((address, at) => {
    const isLast = at === addresses.length - 1;
    const marks = question.image_marks?.[at] ?? (isLast ? question.marks : []);
    const name = isLast ? `Frame ${question.frame}` : "An earlier frame";
    return picture(question, address, name, evidenceOf(isLast ? instances : [], marks));
  });
  if (!isStrip(question)) {
    const named = (one, at) => h("figure", one, h("figcaption", `Image ${at + 1}`));
    return pictures.length === 1 ? pictures[0] : h("div.pictures", pictures.map(named));
  }
  const numbered = (one, at) =>
    h(
      "figure",
      one,
      h("figcaption", `${at + 1} of ${pictures.length}`),
      enlarger(`image ${at + 1}`),
    );
  return h(
    "div.views",
    {
      class: [question.width > 2 * question.height && "wide", pictures.length <= 4 && "few"]
        .filter(Boolean)
        .join(" "),
      "data-key": `${addresses.at(-1)} ${question.id}`,
      "data-fixed": true,
    },
    h("div.pictures", pictures.map(numbered)),
    plan &&
      h(
        "figure.from-above",
        h("img", { src: plan, alt: "The cameras, the objects and the measurement, from above" }),
        enlarger("the view from above"),
      ),
  );
}

/** A button that covers its figure, and gives it the whole width or takes that back. */
function enlarger(name) {
  function onclick({ target }) {
    target.ariaPressed = String(target.ariaPressed !== "true");
    target.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  return h("button.enlarge", { "aria-label": `Enlarge ${name}`, "aria-pressed": "false", onclick });
}

function picture({ id, width, height }, address, name, evidence) {
  const said = evidence.captions.map(({ text }) => text).join("; ") || "Nothing is marked";
  const layer = svg("g.captions");
  const element = svg(
    "svg.evidence",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": `${name}. ${said}`,
      // A reused element would show the last frame's image under this frame's evidence.
      "data-key": `${address} ${id}`,
      "data-fixed": true,
    },
    svg("image", { href: address, width, height }),
    evidence.shapes,
    layer,
  );
  // Captions keep their size on the screen, however large the picture is drawn.
  new ResizeObserver(([{ contentRect: shown }]) => {
    const size = CAPTION_PX / Math.min(shown.width / width, shown.height / height);
    if (Number.isFinite(size)) {
      layer.replaceChildren(...drawCaptions(evidence.captions, width, height, size));
    }
  }).observe(element);
  return element;
}

function evidenceOf(instances, marks = []) {
  const sureFirst = instances.toSorted((a, b) => !b.doubt - !a.doubt);
  const ofMarks = marks
    .filter(({ caption, at }) => caption && at)
    .map(({ caption: text, at: [x, y] }) => ({ text, style: "marked", box: [x, y, x, y] }));
  // A name is written once, so that the captions of a crowd do not cover it.
  const isRepeat = (one) => sureFirst.find(({ name }) => name === one.name) !== one;
  const text = (one) => (isRepeat(one) && one.range_m !== null ? metres(one.range_m) : caption(one));
  const ofInstances = sureFirst
    .filter((one) => !one.doubt || one.range_m !== null)
    .map((one) => ({ text: text(one), style: tone(one), box: one.box_xyxy }));
  return {
    shapes: [sureFirst.toReversed().map(outline), svg("g.marked", marks.map(markShape))],
    captions: [...ofInstances, ...ofMarks],
  };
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

const markShape = ({ path: d, filled }) =>
  filled ? svg("path.region.area", { d }) : [svg("path.halo", { d }), svg("path.stroke", { d })];

export const legend = (question) =>
  h(
    "p.legend.small.muted",
    isStrip(question)
      ? h("span.key.marked", "what the answer is about")
      : [
          h("span.key.sure", "sure"),
          h("span.key.doubtful", "doubtful"),
          h("span.key.dots", "points measured"),
          h("span.key.marked", "line measured"),
          h("span.key.area", "floor or target"),
        ],
  );

export function measurements(question) {
  const { instances, carried_from: lenders } = question;
  const rows = instances.map((one) => [
    [one.name, one.doubt && h("div.small.warn", one.doubt)],
    one.confidence === null ? "" : percent(one.confidence),
    range(one),
  ]);
  const note = `No model saw this frame. Its boxes are carried from frames ${lenders.join(", ")}.`;
  return (
    rows.length > 0 && [
      table([isStrip(question) ? "In the last image" : "Object", "Confidence#", "Range#"], rows),
      lenders.length > 0 && h("p.small.muted", note),
    ]
  );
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
