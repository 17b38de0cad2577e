// The form's fields, and the spec that they stand for.

import { h } from "../../lib/dom.js";
import { field, input, select } from "../../parts/forms.js";

export const READING = [
  "image_topic",
  "cloud_topic",
  "camera_info_topic",
  "calibration",
  "sync_tolerance_s",
];

// What is not a number is sent as it is, so that the API says what is wrong with it.
const numeric = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);
const listed = (text) =>
  text
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);
const PARSERS = {
  start_index: numeric,
  stop_index: numeric,
  stride: numeric,
  sync_tolerance_s: numeric,
  "grounding.min_mask_area_px": numeric,
  "grounding.min_foreground_points": numeric,
  objects: listed,
  range_edges_m: (text) => listed(text).map(numeric),
};

const text = (label, name, placeholder, hint) => field(label, input(name, { placeholder }), hint);
const amount = (label, name, placeholder) =>
  field(label, input(name, { placeholder, inputmode: "decimal" }));
const choice = (label, name, choices, hint) => field(label, select(name, choices), hint);

export const frameFields = () =>
  h(
    "div.fields",
    amount("First frame", "start_index", "0"),
    amount("Stop before", "stop_index", "the end"),
    amount("Stride", "stride", "1"),
  );

export function questionFields({ models, default_objects: objects }) {
  const named = (blank) => [["", blank], ...models.map((name) => [name, name])];
  const examples = `${objects.slice(0, 4).join(", ")}, …`;
  return [
    text(
      "Objects",
      "objects",
      examples,
      "What to ask about, with commas between. It needs no language model.",
    ),
    h(
      "div.fields.wide",
      text("Range edges, in metres", "range_edges_m", "1, 2, 4"),
      text("Dataset name", "output", "from the recording"),
    ),
    h(
      "details",
      h("summary", "Language models and gates"),
      h(
        "div.fields.wide",
        choice("Mode", "question_mode", [
          ["", "Constrained"],
          ["agentic", "Agentic"],
        ]),
        choice("Gates", "gates", [
          ["", "Careful"],
          ["literal", "Literal"],
        ]),
        choice(
          "Author",
          "author_model",
          named("Default"),
          "Writes questions, in place of a list of objects.",
        ),
        choice(
          "Oracle",
          "oracle_model",
          named("The author"),
          "Answers with tools, in agentic mode.",
        ),
        amount("Smallest mask, in pixels", "grounding.min_mask_area_px", "128"),
        amount("Fewest points on an object", "grounding.min_foreground_points", "3"),
      ),
    ),
    h(
      "details",
      h("summary", "Topics and calibration"),
      h(
        "div.fields.wide",
        text("Image topic", "image_topic", "automatic"),
        text("Cloud topic", "cloud_topic", "automatic"),
        text("Camera info topic", "camera_info_topic", "automatic"),
        amount("Sync tolerance, in seconds", "sync_tolerance_s", "0.25"),
        text(
          "Calibration file",
          "calibration",
          "the recording's own",
          "The name of a YAML file that you uploaded.",
        ),
      ),
    ),
  ];
}

const controlsOf = (form) => [...form.querySelectorAll(".field > [name]")];

export function readSpec(form) {
  const spec = {};
  for (const { name, value } of controlsOf(form)) {
    if (!value.trim()) continue;
    const [key, inner] = name.split(".");
    const parsed = PARSERS[name]?.(value.trim()) ?? value.trim();
    spec[key] = inner ? { ...spec[key], [inner]: parsed } : parsed;
  }
  return spec;
}

export function fillSpec(form, spec) {
  const DEFAULTS = { question_mode: "constrained", gates: "careful" };
  for (const control of controlsOf(form)) {
    const given = control.name.split(".").reduce((value, key) => value?.[key], spec);
    const value = given === DEFAULTS[control.name] ? "" : [given ?? ""].flat().join(", ");
    if (control.options && ![...control.options].some((option) => option.value === value)) {
      control.append(h("option", { value }, value));
    }
    control.value = value;
    const isAdvanced = value && !control.placeholder?.includes(value);
    if (isAdvanced) control.closest("details")?.setAttribute("open", "");
  }
}
