// Evaluating models on one dataset, and how they rank.

import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, number, percent, words } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import {
  evaluationList,
  skillInterval,
  skillText,
  startEvaluation,
} from "../../parts/evaluations.js";
import { estimateBar, reportLink, separated, table } from "../../parts/figures.js";
import { options } from "../../parts/forms.js";
import { isActive } from "../../parts/lists.js";
import { empty, notice } from "../../parts/notices.js";

const NO_FIGURE = "–";
const OUTDATED =
  "This board is for an earlier state of the dataset, whose cases or labels have changed since.";
const SKILL =
  "Skill is the part of the score that needs the image: 0 for a model that ignores it, whatever " +
  "it answers, and 1 for a perfect one.";

export function evaluationsTab(view) {
  const compared = new Map(); // the two rows chosen on each board, kept through refreshes
  const start = (label) =>
    h("button.primary", { onclick: () => startEvaluation(view.id, list.refresh) }, label);

  function render({ boards }) {
    if (!boards.length) {
      if (isActive(view.run))
        return empty("Nothing to rank yet", "Models can be evaluated once the run has ended.");
      return empty(
        "Nothing to rank yet",
        "Each model that you evaluate on this dataset is ranked here.",
        start("Evaluate a model"),
      );
    }
    const page = reportLink(`/reports/leaderboards/${view.id}`, "As one page");
    return h(
      "div.stack",
      h("div.spread", h("h2", "Leaderboard"), h("div.row", page, start("Evaluate a model"))),
      h("p.muted", SKILL),
      boards.map((one) => {
        const key = `${one.fingerprint} ${one.circular}`;
        if (!compared.has(key)) compared.set(key, [0, 1]);
        return board(one, comparison(one, compared.get(key), leaderboard.refresh));
      }),
    );
  }

  const leaderboard = live(view.signal, {
    load: () => get(`/evals/leaderboards/${view.id}`),
    render,
  });
  const list = evaluationList(view.signal, { runId: view.id, onEnd: leaderboard.refresh });
  return h("div.stack", view.follow(leaderboard), list);
}

function board({ split, circular, total, outdated, caveat, standings, matchups }, comparing) {
  const [first] = standings;
  const rows = standings.map((one, at) => [
    one.rank,
    [
      h(
        "div.row",
        h("strong", one.report ? reportLink(one.report, one.title) : one.title),
        standing(
          one,
          matchups.find(({ a, b }) => a === 0 && b === at),
        ),
      ),
      h("div.small.muted", separated(one.owner, ...losses(one))),
      h("div.small.muted.wide-only", separated(...one.model_versions, ...costs(one))),
    ],
    skill(one),
    one.rank && skillBar(one),
    [
      percent(one.accuracy),
      one.blind_accuracy !== null &&
        !one.blind &&
        h("div.small.muted", `blind ${percent(one.blind_accuracy)}`),
    ],
  ]);
  const byFamily = Object.keys(first.by_family).map((family) => [
    words(family),
    ...standings.map(({ by_family: { [family]: score } }) =>
      score ? [skill(score), h("div.small.muted", percent(score.accuracy))] : NO_FIGURE,
    ),
  ]);
  return h(
    "section.card.stack.tight.board",
    h(
      "h3",
      separated(
        split ? `Split ${split}` : "All cases",
        count(total, "case"),
        circular && "circular",
      ),
    ),
    outdated && notice("warn", OUTDATED),
    caveat && notice("warn", caveat),
    table(["", "Model", "Skill#", "95% interval; the tick is 0?", "Accuracy#"], rows),
    first.informative !== null &&
      h(
        "p.small.muted",
        `Text alone scores an accuracy of ${percent(first.text_only_accuracy)} here. `,
        `${number(first.informative)} of the cases are informative.`,
      ),
    comparing,
    h(
      "details",
      h("summary", "Skill and accuracy by family"),
      table(["Family", ...standings.map((one) => `${one.title}#`)], byFamily),
    ),
  );
}

function skill(one) {
  if (one.skill === null || one.incomplete || one.point_misfit) return NO_FIGURE;
  const ends = h("div.small.muted", skillInterval(one.skill_interval));
  return [h(one.rank ? "strong" : "span", skillText(one.skill)), ends];
}

function skillBar({ skill: value, skill_interval: ends }) {
  const place = (at) => 0.2 + 0.8 * Math.min(Math.max(at, -0.25), 1);
  const chart = estimateBar(place(value), ends?.map(place), place(0));
  chart.setAttribute("aria-label", `skill ${skillText(value)}, ${skillInterval(ends)}`);
  return chart;
}

function standing({ incomplete, point_misfit: misfit, behind }, againstFirst) {
  if (incomplete) return h("span.pill.warn", "Incomplete");
  if (misfit) return h("span.pill.warn", "Points look misread");
  if (behind) return h("span.pill.bad", "Clearly behind");
  return againstFirst?.undecided === "too_close" && h("span.pill.muted", "Too close to call");
}

const losses = (one) =>
  ["errored", "missing", "truncated", "unparsed"].map(
    (kind) => one[kind] > 0 && h("span.warn", `${number(one[kind])} ${kind}`),
  );

function costs(one) {
  const seconds = (value) => `${value.toFixed(2)} s`;
  const [median, slow] = [one.median_latency_s, one.p95_latency_s];
  return [
    one.max_tokens && `up to ${count(one.max_tokens, "token")}`,
    median !== null && `${seconds(median)} a reply, ${seconds(slow)} at the 95th percentile`,
    one.cost !== null && `cost ${+one.cost.toPrecision(3)}`,
  ];
}

/** Two lists of the board's rows, and the verdict on the pair that is `chosen` in them. */
function comparison({ standings, matchups }, chosen, changed) {
  if (!matchups.length) return null;
  const titles = standings.map(({ title }, at) => [at, title]);
  const side = (label, which) => {
    const onchange = ({ target }) => {
      chosen[which] = +target.value;
      changed();
    };
    return h("select", { "aria-label": label, onchange }, options(titles, chosen[which]));
  };
  const found = matchups.find(({ a, b }) => chosen.includes(a) && chosen.includes(b));
  const lead = found && [null, "too_close"].includes(found.undecided) && found;
  return h(
    "div.stack.tight.comparison",
    h("div.row", "Compare", side("First model", 0), "with", side("Second model", 1)),
    h("p", found ? found.text : "Choose two different models."),
    lead &&
      h(
        "p.small.muted",
        `Skill of ${standings[lead.a].title} minus that of ${standings[lead.b].title}: `,
        `${skillText(lead.skill_difference)} (${skillInterval(lead.skill_interval)})`,
      ),
  );
}
