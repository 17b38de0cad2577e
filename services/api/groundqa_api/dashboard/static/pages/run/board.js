// One leaderboard: its choice, its rows and plots, and the verdict on any two rows.

import { h, svg } from "../../lib/dom.js";
import { count, number, percent, words } from "../../lib/format.js";
import { findingPills, skillInterval, skillText } from "../../parts/evaluations.js";
import { estimateBar, reportLink, separated, table } from "../../parts/figures.js";
import { options } from "../../parts/forms.js";
import { notice } from "../../parts/notices.js";

const NO_FIGURE = "–";
const SIDES = { originals: "originals", twinned: "originals with a twin", twins: "twins" };
const MEASURES = { spatial: "Spatial skill", skill: "Skill" };

/** `compared` holds the keys of the two rows that are compared, and is changed in place. */
export function board(shown, compared, changed) {
  const { split, circular, total, by, decision, standings } = shown;
  const [first] = standings;
  const title = [split ? `Split ${split}` : "All cases", count(total, "case")];
  const headings = ["", "Model", `${MEASURES[by]}#`, "95% interval; the tick is 0?"];
  return h(
    "section.card.stack.tight.board",
    h("h3", separated(...title, circular && "circular")),
    shown.notice && notice("warn", shown.notice),
    h(
      "div.decision",
      { class: decision.choice && !decision.tied_with.length && "is-clear" },
      h("p", h("strong", decision.text)),
      decision.caveats.map((caveat) => h("p.small.muted", caveat)),
    ),
    table(
      [...headings, "Recognition#?", "Accuracy#?"],
      standings.map((one) => row(one, by, decision)),
    ),
    first.informative !== null &&
      h(
        "p.small.muted",
        `Text alone scores an accuracy of ${percent(first.text_only_accuracy)} here. `,
        `${number(first.spatial_informative ?? 0)} spatial cases are informative.`,
      ),
    h("div.plots", shown.plots.map(plot)),
    breakdown(standings.filter((one) => !one.unranked)),
    comparison(shown, compared, changed),
  );
}

function row(one, by, { choice, tied_with: tied, excluded }) {
  const lead = by === "spatial" ? spatial(one) : one;
  const status =
    one.key === choice
      ? h("span.pill.good", tied.length ? "Leads" : "Chosen")
      : choice && tied.includes(one.key) && h("span.pill.muted", "Too close to call");
  return [
    one.rank,
    [
      h(
        "div.row",
        h("strong", one.report ? reportLink(one.report, one.title) : one.title),
        status,
        findingPills(one.findings),
      ),
      excluded[one.key] && h("div.small", { class: one.unranked && "warn" }, excluded[one.key]),
      h("div.small.muted", separated(...one.facts)),
      one.prompt && h("details.small", h("summary", "Prompt"), h("p", one.prompt)),
    ],
    skill(!one.unranked && lead, one.rank ? "strong" : "span"),
    one.rank && lead.skill !== null && skillBar(lead),
    skill(!one.unranked && one.by_ability.recognition),
    [
      percent(one.accuracy),
      one.blind_accuracy !== null &&
        !one.blind &&
        h("div.small.muted", `blind ${percent(one.blind_accuracy)}`),
    ],
  ];
}

const spatial = (one) =>
  one && { skill: one.spatial_skill, skill_interval: one.spatial_skill_interval };

function skill(score, tag = "span") {
  if (!score || score.skill === null) return NO_FIGURE;
  const ends = h("div.small.muted", skillInterval(score.skill_interval));
  return [h(tag, skillText(score.skill)), ends];
}

function skillBar({ skill: value, skill_interval: ends }) {
  const place = (at) => 0.2 + 0.8 * Math.min(Math.max(at, -0.25), 1);
  const chart = estimateBar(place(value), ends?.map(place), place(0));
  chart.setAttribute("aria-label", `skill ${skillText(value)}, ${skillInterval(ends)}`);
  return chart;
}

const plot = ({ title, view_box: viewBox, shapes, note }) =>
  h(
    "figure",
    h("h3", title),
    svg(
      "svg.plot",
      { viewBox, role: "img", "aria-label": title },
      shapes.map(({ tag, attributes, text }) => svg(tag, attributes, text)),
    ),
    h("figcaption.small.muted", note),
  );

/** The models side by side: by ability, on originals and twins, and by family. */
function breakdown(models) {
  if (!models.length) return null;
  const [first] = models;
  const headings = (name) => [name, ...models.map((one) => `${one.title}#`)];
  const line = (name, cell) => [name, ...models.map(cell)];
  const accuracy = (score) => (score ? percent(score.accuracy) : NO_FIGURE);
  const isLast = (name) => name === "recognition";
  const abilities = Object.keys(first.by_ability)
    .sort((a, b) => isLast(a) - isLast(b))
    .map((name) => line(words(name), (one) => skill(one.by_ability[name])));
  const lead = line(h("strong", MEASURES.spatial), (one) => skill(spatial(one), "strong"));
  const sides = Object.entries(SIDES)
    .filter(([side]) => first[side])
    .map(([side, title]) => line(`Spatial skill on ${title}`, (one) => skill(spatial(one[side]))));
  const families = Object.keys(first.by_family).map((family) =>
    line(words(family), ({ by_family: { [family]: score } }) => [
      skill(score),
      h("div.small.muted", accuracy(score)),
    ]),
  );
  return [
    h("div.abilities", table(headings("Ability"), [lead, ...abilities, ...sides])),
    h("details", h("summary", "Skill and accuracy by family"), table(headings("Family"), families)),
  ];
}

function comparison({ standings, matchups }, chosen, changed) {
  if (!matchups.length) return null;
  const keys = standings.map(({ key }) => key);
  for (const side of [0, 1]) {
    if (!keys.includes(chosen[side])) chosen[side] = keys.find((key) => !chosen.includes(key));
  }
  const titles = standings.map(({ key, title }) => [key, title]);
  const list = (label, side) => {
    const onchange = ({ target }) => {
      chosen[side] = target.value;
      changed();
    };
    return h("select", { "aria-label": label, onchange }, options(titles, chosen[side]));
  };
  const found = matchups.find(({ a, b }) => chosen.includes(keys[a]) && chosen.includes(keys[b]));
  return h(
    "div.stack.tight.comparison",
    h("div.row", "Compare", list("First model", 0), "with", list("Second model", 1)),
    h("p", found?.text ?? "Choose two different models that were scored on the same cases."),
    found?.figures && h("p.small.muted", found.figures),
  );
}
