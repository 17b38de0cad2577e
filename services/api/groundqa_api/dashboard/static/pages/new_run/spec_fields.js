// The form's fields. Those for families and for reading a recording come from the server's lists.

import { h, patch } from "../../lib/dom.js";
import { capitalised, words } from "../../lib/format.js";
import { checkbox, controlsOf, field, input, options, select } from "../../parts/forms.js";
import { valueAt } from "./spec.js";

// What stands in a family's blanks, to show it by an example.
const EXAMPLES = {
  name: "chair",
  a_name: "a chair",
  plural: "chairs",
  other: "table",
  third: "lamp",
  list: "the chair or the table",
  side: "to the left of",
  distance: "2 meters",
  width: "0.6 meters",
};

const choice = (label, name, choices, hint) => field(label, select(name, choices), hint);

function onByDefault(name) {
  const control = select(name, [
    ["", "On"],
    ["false", "Off"],
  ]);
  control.dataset.type = "boolean";
  return control;
}

const section = (title, ...content) =>
  h("details", h("summary", title), h("div.fields.wide", content));

/** The element has `adaptTo(summary)`, to fit a recording, and `revealFilled()`. */
export function specFields(offer, files, foundNames) {
  const { models, defaults } = offer;

  /** `type` is one of the parsers in spec.js. */
  function typed(type, label, name, hint, placeholder) {
    placeholder ??= [valueAt(defaults, name)].flat().join(", ");
    const inputmode = { whole: "numeric", number: "decimal" }[type];
    return field(label, input(name, { placeholder, inputmode, "data-type": type }), hint);
  }

  const named = (blank) => [["", blank], ...models];
  const reading = offer.options.map((option) => optionField(option, files));
  const element = h(
    "div.stack",
    h(
      "div.fields",
      typed("whole", "First frame", "start_index"),
      typed("whole", "Stop before", "stop_index", null, "the end"),
      typed("whole", "Stride", "stride"),
    ),
    h(
      "div.tick",
      field(
        "Distinct views only",
        input("distinct_views", { type: "checkbox" }),
        "Leaves out frames that show nothing new, as when the robot stands still.",
      ),
    ),
    typed(
      "names",
      "Objects",
      "objects",
      "What to ask about, with commas between. Put a name that holds a comma in double quotes.",
      offer.default_author ? "chosen by the author" : "found in the recording",
    ),
    foundNames,
    typed("text", "Dataset name", "output", null, "from the recording"),
    section(
      "Kinds of question",
      familyField(offer),
      field(
        "Mirrored twins",
        onByDefault("twins"),
        "Each case about a side, a turn or a point is asked of its mirrored picture too.",
      ),
      typed(
        "number",
        "Share to hold out",
        "test_share",
        "Such as 0.2. Splits the cases into train and test by place, with no object in both.",
        "no split",
      ),
      typed("number", "Robot width, in metres", "robot.width_m", "For the clear path family."),
      typed("number", "Robot height, in metres", "robot.height_m", "What is higher does not block the path."),
      typed(
        "numbers",
        "Range edges, in metres",
        "range_edges_m",
        "They part the choices of camera range.",
        "1, 2, 4, or wider outdoors",
      ),
    ),
    section(
      "How the recording is read",
      reading.map(({ row }) => row),
      files,
    ),
    section(
      "Language models and checks",
      choice(
        "Mode",
        "question_mode",
        [
          ["", "Constrained"],
          ["agentic", "Agentic"],
        ],
        "In agentic mode, a language model writes questions of any kind.",
      ),
      choice(
        "Gates",
        "gates",
        [
          ["", "Careful"],
          ["literal", "Literal"],
        ],
        "The checks that evidence must pass. Careful ones keep fewer, surer labels.",
      ),
      field(
        "Object map",
        onByDefault("map"),
        "Where frames have poses and points, each object is judged once from all its views.",
      ),
      h(
        "div.tick",
        field(
          "Observe every frame",
          input("observe_all", { type: "checkbox" }),
          "Shows the models even the frames that their neighbours cover. It is slower.",
        ),
      ),
      choice("Author", "author_model", named("Default"), "Writes questions, in place of objects."),
      choice("Oracle", "oracle_model", named("The author"), "Answers with tools, in agentic mode."),
      typed("whole", "Smallest mask, in pixels", "grounding.min_mask_area_px"),
      typed("whole", "Fewest points on an object", "grounding.min_foreground_points"),
    ),
  );

  function revealFilled() {
    for (const control of controlsOf(element)) {
      const isChanged = (box) => box.checked !== box.defaultChecked;
      if (control.value || [...control.querySelectorAll("input")].some(isChanged)) {
        control.closest("details")?.setAttribute("open", "");
      }
    }
  }

  const adaptTo = (summary) => reading.forEach(({ adapt }) => adapt(summary));
  return Object.assign(element, { adaptTo, revealFilled });
}

function familyField({ families, defaults }) {
  const box = ({ name, template, answer_type: type }) =>
    checkbox(
      "family",
      h(
        "span",
        words(name),
        type !== "choice" && h("span.pill.accent", type),
        h("span.hint", template.replace(/\{(\w+)\}/g, (_, blank) => EXAMPLES[blank] ?? "…")),
      ),
      { value: name, checked: defaults.families.includes(name) },
    );
  const [single, mapped] = [false, true].map((isMapped) =>
    families.filter(({ needs }) => (needs === "map") === isMapped).map(box),
  );
  const subheading = h("p.label.whole-row", "Over several views, from the map");
  const group = h("fieldset.families", { name: "families" }, single, mapped[0] && subheading, mapped);
  return h("div.whole-row", field("Families", group));
}

/** One of the sources' options. It is shown if the recording takes it, or if it has a value. */
function optionField({ key, label, help, type, default: usual }, files) {
  const streams = h("datalist", { id: `streams-${key}` });
  const placeholder = usual ?? (type === "file" ? "none" : "automatic");
  const control =
    type === "boolean"
      ? select(key, [
          ["", "Work it out"],
          ["true", "Yes"],
          ["false", "No"],
        ])
      : input(key, { placeholder, list: streams.id, inputmode: type === "number" && "decimal" });
  control.dataset.type = type;
  const hint = capitalised(help);
  const row =
    type === "file"
      ? files.fieldFor(label, control, hint)
      : h("div", field(label, control, hint), streams);

  function adapt(summary) {
    row.hidden = Boolean(summary) && !summary.options.includes(key) && !control.value;
    const fitting = Object.entries(summary?.streams ?? {}).filter(
      ([, stream]) => `${stream.kind}_topic` === key,
    );
    patch(streams, options(fitting.map(([name]) => name)));
  }

  return { row, adapt };
}
