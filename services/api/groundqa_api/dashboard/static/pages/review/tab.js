// Reviewing labels: a random sample by family, or case by case when the query has a `start`.

import { get } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { interval, percent, words } from "../../lib/format.js";
import { IDLE_MS, live } from "../../lib/live.js";
import { go } from "../../lib/router.js";
import { field, input, select } from "../../parts/forms.js";
import { caveats, whileIndexing } from "../run/overview.js";
import { accuracyView } from "./accuracy.js";
import { reviewDesk } from "./desk.js";
import { caseQueue, sampleQueue } from "./queues.js";

const MAX_PER_FAMILY = 1000;
const ORDERS = [
  ["", "Random sample"],
  ["0", "Case by case"],
];

export function reviewTab(view) {
  const query = { per_family: "20", seed: "0", ...view.query };
  const change = (changes) => go(`runs/${view.id}/review`, { ...view.query, ...changes });
  const queue = (query.start ? caseQueue : sampleQueue)(view.path, query);
  const [controls, desk] = [h("div.fields.filters"), h("div")];

  function render(summary) {
    patch(controls, settings(query, summary, change));
    // A sample of a half-read dataset would be of its first frames only.
    if (!summary.frames_pending && !desk.firstChild) {
      const isPartial = Object.values(summary.families).some(
        ({ cases }) => cases > query.per_family,
      );
      const doubled = Math.min(2 * query.per_family, MAX_PER_FAMILY);
      const enlarge =
        isPartial && doubled > query.per_family && (() => change({ per_family: doubled }));
      desk.append(view.follow(reviewDesk(view, queue, { saved: accuracy.refresh, enlarge })));
    }
    return h("div.stack", caveats(summary), accuracyView(summary));
  }

  const accuracy = live(view.signal, {
    load: () => get(`${view.path}/reviews`, { seed: query.seed }),
    render,
    every: (summary) => whileIndexing(summary) ?? IDLE_MS,
  });
  return h("div.stack", controls, desk, accuracy);
}

function settings(query, { families, accuracy }, change) {
  const set = ({ target }) => change({ [target.name]: target.value.trim(), answer: "" });
  const amount = (label, name) =>
    field(label, input(name, { value: query[name], inputmode: "numeric", onchange: set }));
  const choices = [["", "All"], ...Object.keys(families).map((family) => [family, words(family)])];
  return [
    field("Order", select("start", ORDERS, query.start ? "0" : "", set)),
    field("Family", select("family", choices, query.family ?? "", set)),
    !query.start && [amount("Cases a family", "per_family"), amount("Seed", "seed")],
    accuracy &&
      h(
        "p.running-estimate",
        h("strong", `${percent(accuracy.estimate)} right`),
        h("span.small.muted", interval(accuracy.interval)),
      ),
  ];
}
