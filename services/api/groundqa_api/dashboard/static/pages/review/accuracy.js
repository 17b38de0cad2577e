// The label accuracy that the reviews show.

import { h } from "../../lib/dom.js";
import { count, interval, number, percent, words } from "../../lib/format.js";
import { estimateBar, figure, table } from "../../parts/figures.js";
import { notice } from "../../parts/notices.js";

const total = (counts) => counts.reduce((sum, one) => sum + one, 0);

export function accuracyView({ accuracy, families, verdicts, agreement, split_cases: inSplit }) {
  const strata = Object.entries(families);
  if (!strata.length) return null;
  const sampled = total(strata.map(([, one]) => one.right + one.wrong + one.unclear - one.replaced));
  const reviewed = total(Object.values(verdicts));
  const added = total(strata.map(([, one]) => one.added));
  const unsampled = `The dataset has grown since the sample was drawn. The interval allows for about ${count(added, "case")} that it does not cover, and narrows as you review on.`;
  const replaced = total(strata.map(([, one]) => one.replaced));
  const stillCounted = `The estimate still counts ${count(replaced, "wrong label")} that the dataset no longer has, since others like them may lie outside the sample. It may therefore be too low, and the interval allows for that.`;
  const rows = strata.map(([family, { cases, right, wrong, unclear, accuracy: own }]) => [
    words(family),
    ...[cases, right, wrong, unclear].map(number),
    own
      ? [percent(own.estimate), h("div.small.muted", interval(own.interval))]
      : h("span.muted", "–"),
    own && estimateBar(own.estimate, own.interval),
  ]);
  const uncounted = `The estimate leaves out ${count(reviewed - sampled, "review")} of cases that were picked by hand or come after one with no verdict, since those could bias it.`;
  return h(
    "section.card.stack.board",
    { "aria-label": "Label accuracy" },
    h(
      "div.figures",
      figure(accuracy ? percent(accuracy.estimate) : "–", "estimated label accuracy"),
      figure(accuracy ? interval(accuracy.interval) : "–", "95% interval"),
      figure(
        number(reviewed),
        verdicts.disputed ? `reviewed, ${verdicts.disputed} disputed` : "reviewed",
      ),
      figure(number(inSplit), "in the reviewed split"),
      agreement &&
        figure(
          percent(agreement.share),
          `agreement, on ${count(agreement.cases, "case")} judged by two or more`,
        ),
    ),
    reviewed > sampled && notice("muted", uncounted),
    added > 0 && notice("muted", unsampled),
    replaced > 0 && notice("muted", stillCounted),
    table(
      [
        "Family",
        "Cases#?",
        "Right#",
        "Wrong or disputed#",
        "Unclear#?",
        "Accuracy#",
        "95% interval?",
      ],
      rows,
    ),
  );
}
