// Evaluating models on one run's dataset, and how they rank.

import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, interval, percent, words } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { evaluationList, startEvaluation } from "../../parts/evaluations.js";
import { estimateBar, reportLink, separated, table } from "../../parts/figures.js";
import { isActive } from "../../parts/lists.js";
import { empty } from "../../parts/notices.js";

export function evaluationsTab(view) {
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
      boards.map(board),
    );
  }

  const leaderboard = live(view.signal, {
    load: () => get(`/evals/leaderboards/${view.id}`),
    render,
  });
  const list = evaluationList(view.signal, { runId: view.id, onEnd: leaderboard.refresh });
  return h("div.stack", view.follow(leaderboard), list);
}

function board({ split, circular, total, standings }) {
  const families = Object.keys(standings[0].by_family);
  const rows = standings.map((one, at) => [
    at + 1,
    [
      h("strong", one.report ? reportLink(one.report, one.title) : one.title),
      h("div.small.muted", one.owner),
    ],
    [h("strong", percent(one.accuracy)), h("div.small.muted", interval(one.interval))],
    estimateBar(one.accuracy, one.interval, one.chance),
    gap(one),
  ]);
  const byFamily = families.map((family) => [
    words(family),
    ...standings.map((one) => percent(one.by_family[family].accuracy)),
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
    table(
      ["", "Model", "Accuracy#", "95% interval; the tick is chance?", "Against the best#?"],
      rows,
    ),
    h(
      "details",
      h("summary", "By family"),
      table(["Family", ...standings.map((one) => `${one.title}#`)], byFamily),
    ),
  );
}

function gap({ gap: difference, behind }) {
  if (!difference) return h("span.pill.good", "Best");
  const points = `${(100 * difference.mean).toFixed(1).replace("-", "−")} points`;
  return [
    points,
    h(
      "div.small",
      { class: behind ? "bad" : "muted" },
      behind ? "clearly behind" : "could be noise",
    ),
  ];
}
