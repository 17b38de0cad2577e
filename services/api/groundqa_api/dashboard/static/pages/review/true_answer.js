// Giving the true answer, which confirms the label or corrects it: a choice, a number or a point.

import { h, patch, svg } from "../../lib/dom.js";
import { decimalNumber, wholeNumber } from "../../lib/numbers.js";
import { field, fieldError, form, input, numberIn } from "../../parts/forms.js";
import { keyed } from "../../parts/keys.js";
import { disc, labelText, ownPicture } from "../dataset/case_picture.js";
import { ownReview } from "./queues.js";

const CLOSE_ENOUGH = 0.1 + 1e-9; // so that rounding cannot put 2.2 outside 10% of 2

export function trueAnswer(question, showsLabel, judge) {
  const give = (isTheLabel, details) => (isTheLabel ? judge("right") : judge("wrong", details));
  const entry = { choice: choices, number: typedNumber, point: clickedPoint }[question.answer_type];
  // The key gives each case fields of its own, so that nothing typed carries over.
  return h("div.true-answer", { "data-key": question.id }, entry(question, give, showsLabel));
}

/** Says that the label is wrong, and corrects it with the number or the point that was entered. */
export function judgeWrong(desk, judge) {
  const entry = desk.querySelector(".true-answer form");
  try {
    return judge("wrong", entry?.elements[0].value.trim() ? entry.read() : {});
  } catch (error) {
    entry.showErrors(error);
  }
}

function choices(question, give, showsLabel) {
  const choice = (text, at) => {
    const isLabel = text === question.answer;
    const note = isLabel ? "label" : text === ownReview(question)?.correction && "your correction";
    const label = [h("span", text), showsLabel && note && h("span.pill.accent", note)];
    return keyed(at < 9 && String(at + 1), label, () => give(isLabel, { correction: text }), {
      class: showsLabel && note && "chosen",
    });
  };
  const group = { role: "group", "aria-label": "Pick the true answer" };
  return h("div.choices", group, question.choices.map(choice));
}

function typedNumber({ answer, unit }, give) {
  const isCount = unit === "count"; // which is right only if it is exact
  const control = input("number", { inputmode: isCount ? "numeric" : "decimal" });
  function read() {
    const parse = isCount ? wholeNumber : (text) => decimalNumber(text.replace(unit, "").trim());
    const correction = numberIn(control, parse);
    if (!(correction > 0)) throw fieldError("number", "give a number above zero");
    return { correction };
  }
  const confirms = (value) => Math.abs(value - answer) <= (isCount ? 0 : CLOSE_ENOUGH * answer);
  const label = isCount ? "True count" : `True answer, in ${unit}`;
  const hint = !isCount && "Within 10% of the label, it confirms the label.";
  return entryForm({ read, confirms, give }, field(label, control, hint));
}

function clickedPoint(question, give) {
  function read({ point, radius }) {
    const correction = pointIn(point.value, question);
    if (!correction) throw fieldError("point", "click the picture, or type x and y in pixels");
    return { correction, radius_px: Number(radius.value) };
  }
  const confirms = (point) => isInMask(question, point);
  const diagonal = Math.hypot(question.width, question.height);
  const range = {
    type: "range",
    min: 1,
    max: Math.ceil(diagonal / 3),
    value: Math.ceil(diagonal / 25),
  };
  return entryForm(
    { read, confirms, give },
    field("True point", input("point", { placeholder: "click the picture" })),
    field(
      "Size of the target",
      input("radius", range),
      "A point inside the label's mask confirms it. Elsewhere, the circle becomes the target.",
    ),
  );
}

/** The form keeps its own state, so the page must not redraw it. It has `read()`. */
function entryForm({ read, confirms, give }, entry, more) {
  async function submit() {
    const details = element.read();
    document.activeElement.blur();
    await give(await confirms(details.correction), details);
  }
  const element = form(submit, h("div.beside", entry, h("div.row", h("button", "Save"))), more);
  element.dataset.fixed = "";
  element.reset(); // a draft could be of another case
  return Object.assign(element, { read: () => read(element.elements) });
}

function pointIn(text, { width, height }) {
  const [x, y, extra] = text.match(/-?\d+(\.\d+)?/g)?.map(Number) ?? [];
  return extra === undefined && x >= 0 && y >= 0 && x < width && y < height && [x, y];
}

async function isInMask({ mask_url: address }, [x, y]) {
  const mask = h("img", { src: address });
  await mask.decode();
  const pixel = new OffscreenCanvas(1, 1).getContext("2d");
  pixel.drawImage(mask, -Math.floor(x), -Math.floor(y));
  return pixel.getImageData(0, 0, 1, 1).data.slice(0, 3).some(Boolean);
}

/** Lets a click on the picture place the true point, and draws that point with its target. */
export function showDraft(desk, question) {
  if (question.answer_type !== "point") return;
  const [picture, entry] = [ownPicture(desk), desk.querySelector(".true-answer form")];
  const { point, radius } = entry.elements;
  const layer = picture.querySelector(".draft") ?? picture.appendChild(svg("g.draft"));
  const draw = () => {
    const place = pointIn(point.value, question);
    patch(layer, place && disc(place, radius.value));
  };
  point.oninput = radius.oninput = draw;
  picture.onclick = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(
      picture.getScreenCTM().inverse(),
    );
    point.value = labelText(question, [x, y]).slice(1, -1);
    point.dispatchEvent(new Event("input", { bubbles: true }));
    entry.querySelector("button").focus({ preventScroll: true });
  };
  draw();
}
