// Reviewing labels: a random sample, the cases that decide the ranking, or case by case.

import { get } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { interval, number, percent, words } from "../../lib/format.js";
import { IDLE_MS, live } from "../../lib/live.js";
import { go } from "../../lib/router.js";
import { field, numberField, select } from "../../parts/forms.js";
import { notice } from "../../parts/notices.js";
import { caveats, whileIndexing } from "../dataset/overview.js";
import { accuracyView } from "./accuracy.js";
import { reviewDesk } from "./desk.js";
import { caseQueue, disagreementQueue, sampleQueue } from "./queues.js";

const MAX_PER_FAMILY = 1000;
const ORDERS = {
  sample: ["Random sample", sampleQueue],
  disagreements: ["Where the two best models disagree", disagreementQueue],
  cases: ["Case by case", caseQueue],
};
const AMOUNTS = {
  per_family: { label: "Cases a family", usual: 20, least: 1, most: MAX_PER_FAMILY },
  seed: { label: "Seed", usual: 0, least: 0, most: 2 ** 31 - 1 },
};

export function reviewTab(view) {
  const { query, problems } = understood(view.query);
  const change = (changes) => go(`${view.base}/review`, { ...view.query, ...changes });
  const queue = ORDERS[query.order][1](view.path, query);
  const [controls, desk] = [h("div.fields.filters"), h("div")];

  function render(summary) {
    // Redrawing would take away the mark of a field that is being corrected.
    if (!controls.querySelector("[aria-invalid]"))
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
    load: () => get(`${view.path}/reviews`),
    render,
    every: (summary) => whileIndexing(summary) ?? IDLE_MS,
  });
  return h(
    "div.stack",
    controls,
    problems.map((text) => notice("bad", text)),
    desk,
    accuracy,
  );
}

/** The address's query with its defaults. An amount that cannot be used is named and set aside. */
function understood(given) {
  const order = Object.hasOwn(ORDERS, given.order) ? given.order : given.start ? "cases" : "sample";
  const [query, problems] = [{ start: "0", ...given, order }, []];
  for (const [name, { label, usual, least, most }] of Object.entries(AMOUNTS)) {
    const text = given[name] ?? String(usual);
    const isUsable = /^\d+$/.test(text) && text >= least && text <= most;
    query[name] = isUsable ? Number(text) : usual;
    if (!isUsable)
      problems.push(
        `${label} must be a whole number from ${least} to ${number(most)}, so ${usual} is used.`,
      );
  }
  return { query, problems };
}

function settings(query, { families, accuracy }, change) {
  const set = ({ target }) =>
    change({ [target.name]: target.value.trim(), answer: "", review: "" });
  const amount = ([name, { label }]) =>
    numberField(label, name, (value) => change({ [name]: value }), { value: query[name] });
  const orders = Object.entries(ORDERS).map(([order, [label]]) => [order, label]);
  const choices = [["", "All"], ...Object.keys(families).map((family) => [family, words(family)])];
  return [
    field("Order", select("order", orders, query.order, set)),
    field("Family", select("family", choices, query.family ?? "", set)),
    query.order === "sample" && Object.entries(AMOUNTS).map(amount),
    accuracy &&
      h(
        "p.running-estimate",
        h("strong", `${percent(accuracy.estimate)} right`),
        h("span.small.muted", interval(accuracy.interval)),
      ),
  ];
}
