// What a reviewer sees of one object of the map.

import { h } from "../../lib/dom.js";
import { capitalised, count, words } from "../../lib/format.js";
import { separated } from "../../parts/figures.js";
import { select } from "../../parts/forms.js";
import { keyed } from "../../parts/keys.js";

const TONES = { sure: "good", doubtful: "warn", ruled_out: "muted" };
const NAME_KEYS = "1234567890";
const JOINS_OFFERED = 30;

export const titleOf = ({ id, name }) => `${name} ${id}`;

const marks = ({ state, moves, is_reviewed: isReviewed }) => [
  h("span.pill", { class: TONES[state] }, words(state)),
  moves && h("span.pill.accent", "Moves"),
  isReviewed && h("span.pill.accent", "Judged"),
];

const stakes = ({ labels, blocked }) =>
  blocked ? `could unlock about ${count(blocked, "label")}` : count(labels, "label");

const cropImage = (one, { url, frame_index: frame }, attributes) =>
  h("img", {
    src: url,
    "data-key": url, // a new element, or the last object's picture would stay while this one loads
    alt: `${titleOf(one)} in frame ${frame}`,
    ...attributes,
  });

export const objectTile = (one, isCurrent, onclick) =>
  h(
    "article.card.tile",
    { "aria-current": isCurrent && "true" },
    one.crops.slice(0, 1).map((crop) => cropImage(one, crop, { loading: "lazy" })),
    h(
      "div.stack.tight",
      h("div.row", h("button.cover", { onclick }, capitalised(titleOf(one))), marks(one)),
      h("p.small.muted", separated(capitalised(one.reason), stakes(one))),
    ),
  );

export function objectCard(one, map, state, commands) {
  const verdict = map.verdicts.find(({ id }) => id === one.id);
  const undone = verdict ? one : state.judged.at(-1);
  const quiet = (key, label, onclick) => keyed(key, label, onclick, { class: "quiet" });
  const size = one.size_m.map((side) => side.toFixed(1)).join(" × ");
  return h(
    "section.card.stack.object",
    { "aria-label": "The object to judge" },
    h(
      "div",
      h("div.row", h("h2.question", capitalised(titleOf(one))), marks(one)),
      h(
        "p.small.muted",
        separated(
          capitalised(one.reason),
          verdict?.reviewer,
          count(one.frames.length, "frame"),
          `${size} m`,
          stakes(one),
        ),
      ),
    ),
    h(
      "div.crops",
      one.crops.map((crop) =>
        h("a", { href: crop.url, target: "_blank", rel: "noopener" }, cropImage(one, crop)),
      ),
    ),
    !map.why_no_verdicts && [
      naming(one, map.names, commands.judge),
      joining(one, map, state.joinTo, commands),
    ],
    h(
      "div.spread.nowrap",
      quiet("ArrowLeft", "Back", () => commands.move(-1)),
      undone &&
        !map.why_no_verdicts &&
        quiet("X", `Undo ${titleOf(undone)}`, () => commands.withdraw(undone.id)),
      quiet("ArrowRight", "Skip", () => commands.move(1)),
    ),
  );
}

/** A name keeps its key from object to object. */
function naming(one, names, judge) {
  const named = (name, at) => keyed(NAME_KEYS[at] ?? false, name, () => judge({ name }));
  return [
    h(
      "div.verdicts.two",
      keyed("C", "Confirm", () => judge({ name: one.name }), { class: "verdict good" }),
      keyed("N", "None of these", () => judge({ name: null }), { class: "verdict bad" }),
    ),
    h("div.row.names", { role: "group", "aria-label": "Give it a name" }, names.map(named)),
  ];
}

/** The nearest namesake is offered first, since that is how one object is mostly found twice. */
function joining(one, { objects, verdicts }, joinTo, commands) {
  const apart = (other) => Math.hypot(...other.centre_m.map((at, axis) => at - one.centre_m[axis]));
  const near = objects
    .filter((other) => other !== one && other.state !== "ruled_out")
    .sort((a, b) => apart(a) - apart(b));
  const target =
    near.find(({ id }) => id === joinTo) ?? near.find(({ name }) => name === one.name) ?? near[0];
  const offered = near.filter(
    (other, at) => at < JOINS_OFFERED || other.name === one.name || other === target,
  );
  const option = (other) => [
    String(other.id),
    `${titleOf(other)}, ${apart(other).toFixed(1)} m away`,
  ];
  const chooser =
    target &&
    select("same_as", offered.map(option), String(target.id), ({ target: control }) => {
      control.blur(); // so that J is a shortcut again
      commands.offerJoin(Number(control.value));
    });
  chooser?.setAttribute("aria-label", "The object that it is the same as");
  // The object that is kept gives its name and state, so a doubtful one never takes in a sure one.
  const join = () =>
    one.state === "sure" && target.state !== "sure"
      ? commands.judge({ same_as: one.id }, target)
      : commands.judge({ same_as: target.id });
  const separate = ({ id }) =>
    h("button.quiet", { onclick: () => commands.withdraw(id) }, `Separate object ${id} from it`);
  return [
    target &&
      h(
        "div.join",
        keyed("J", "Same as", join),
        chooser,
        target.crops.slice(0, 1).map((crop) => cropImage(target, crop)),
      ),
    h("div.row", verdicts.filter((verdict) => verdict.same_as === one.id).map(separate)),
  ];
}
