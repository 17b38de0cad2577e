// A case's picture and its label, with what reviewers made of them.

import { h, svg } from "../../lib/dom.js";
import { words } from "../../lib/format.js";
import { evidencePicture } from "../../parts/evidence.js";
import { pill } from "../../parts/figures.js";

/** The case's label, or another answer to its question, as text. */
export function labelText(question, answer = question.answer) {
  if (Array.isArray(answer)) return `(${answer.map(Math.floor).join(", ")})`;
  const hasUnit = typeof answer === "number" && question.unit !== "count";
  return hasUnit ? `${answer} ${question.unit}` : String(answer);
}

/** In a merged dataset, a frame goes by its source and the number that it had there. */
export function frameOf({ image }) {
  const name = /^assets\/(?:(?<source>.+)\/)?frame-0*(?<index>\d+)(?<twin>-mirrored)?\.\w+$/;
  return image.match(name)?.groups ?? {};
}

export function frameName(question) {
  const { source, index, twin } = frameOf(question);
  if (!index) return question.image.replace(/^assets\//, "");
  return `${source ? `${source}, frame` : "Frame"} ${index}${twin ? ", mirrored" : ""}`;
}

export function outcome(question) {
  const { answer, reason, correction, review } = question;
  if (answer === null) return h("span.pill.warn", words(reason));
  if (correction === null)
    return [h("span.answer", labelText(question)), review && pill(review.verdict)];
  return [
    h("del.muted", labelText(question)),
    h("span.answer", labelText(question, correction)),
    h("span.pill.accent", "Corrected"),
  ];
}

/** The frame's own picture is the last. */
export const ownPicture = (within) => [...within.querySelectorAll("svg.evidence")].at(-1);

export const disc = ([cx, cy], r) => [
  svg("circle.target", { cx, cy, r }),
  svg("path.spot", { d: `M${cx} ${cy}h0` }),
];

export function casePicture(view, question) {
  const { width, height, marks, mask_url: mask, answer, correction, review } = question;
  const picture = h("figure.case", evidencePicture(view.id, question));
  // A point that was made by other means has only its mask to show.
  if (mask && !marks.length) {
    const shape = svg("image.given-mask", { href: mask, width, height });
    ownPicture(picture).append(svg("g.given", shape, disc(answer, 0)));
  }
  if (Array.isArray(correction)) {
    const { radius_px: radius } = review.reviews.find((one) => one.correction);
    ownPicture(picture).append(svg("g", disc(correction, radius)));
  }
  return picture;
}
