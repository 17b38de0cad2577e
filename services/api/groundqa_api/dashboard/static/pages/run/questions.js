// A run's questions, each over its image, with filters.

import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, number, words } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { amend, href } from "../../lib/router.js";
import { openDialog } from "../../parts/actions.js";
import { evidencePicture, legend, measurements, outcome, trace } from "../../parts/evidence.js";
import { pill, separated } from "../../parts/figures.js";
import { field, input, select } from "../../parts/forms.js";
import { empty } from "../../parts/notices.js";
import { caveats, noQuestions, sum, tally, whileIndexing, withStatus } from "./overview.js";

const PAGE = 12;
const NO_FILTERS = { family: "", status: "", answer: "", reason: "", start: "" };

export function questionsTab(view) {
  let query = view.query;
  let earlier = []; // where the pages before this one start

  function change(changes, trail = []) {
    [query, earlier] = [amend(changes), trail];
    if (tab.getBoundingClientRect().top < 0) tab.scrollIntoView();
    tab.refresh();
  }

  async function load() {
    const overview = await get(`${view.path}/overview`);
    return { ...overview, page: await get(`${view.path}/questions`, { ...query, limit: PAGE }) };
  }

  function render({ page, ...overview }) {
    if (!overview.kinds.length) return h("div.stack", caveats(overview), noQuestions(view.run));
    const clear = h("button", { onclick: () => change(NO_FILTERS) }, "Clear the filters");
    return h(
      "div.stack",
      filters(overview.kinds, query, change),
      caveats(overview),
      page.items.length
        ? h(
            "ul.gallery",
            page.items.map((question) => card(view, question, query, overview.reasons)),
          )
        : empty("No question matches", "Try another family, answer or frame.", clear),
      pages(page),
    );
  }

  function pages({ total, next }) {
    const back = () => change({ start: earlier.at(-1) }, earlier.slice(0, -1));
    const onward = () => change({ start: next }, [...earlier, query.start]);
    return h(
      "nav.pager",
      { "aria-label": "Pages" },
      h(
        "button",
        { disabled: !query.start, onclick: back },
        earlier.length || !query.start ? "Previous" : "First",
      ),
      h("span.muted", count(total, "question")),
      h("button", { disabled: !next, onclick: onward }, "Next"),
    );
  }

  const tab = live(view.signal, { load, render, every: whileIndexing });
  return view.follow(tab);
}

function filters(kinds, query, change) {
  const inFamily = kinds.filter(({ family }) => !query.family || family === query.family);
  const counted =
    (label) =>
    ([value, total]) => [value, `${label(value)} (${number(total)})`];

  function filter(label, name, counts, describe, cleared) {
    const chosen = query[name] ?? "";
    const missing = chosen && !counts.some(([value]) => value === chosen) ? [[chosen, 0]] : [];
    const choices = [["", "Any"], ...[...counts, ...missing].map(counted(describe))];
    const onchange = ({ target }) => change({ ...cleared, [name]: target.value, start: "" });
    return field(label, select(name, choices, chosen, onchange));
  }

  const outcomes = (status) => tally(withStatus(inFamily, status), "outcome");
  const statuses = ["answered", "rejected"].map((status) => [
    status,
    sum(withStatus(inFamily, status)),
  ]);
  const others = { status: "", answer: "", reason: "" };
  const frame = input("start", {
    inputmode: "numeric",
    placeholder: query.start?.split(".")[0] ?? "0",
    onchange: ({ target }) => {
      change({ start: target.value.replace(/\D/g, "").slice(0, 10) });
      target.value = "";
    },
  });
  return h(
    "div.fields.filters",
    filter("Family", "family", tally(kinds, "family"), words, {}),
    filter("Outcome", "status", statuses, words, others),
    filter("Answer", "answer", outcomes("answered"), String, others),
    filter("Rejection", "reason", outcomes("rejected"), words, others),
    field("From frame", frame),
  );
}

function card(view, question, query, reasons) {
  const open = () => openDialog(question.question, details(view, question, query, reasons), "wide");
  return h(
    "li.card.tile",
    { "data-key": question.id },
    evidencePicture(view.id, question, 17),
    h(
      "div.stack.tight",
      h("button.cover", { onclick: open }, question.question),
      h("div.row", outcome(question), question.review && pill(question.review.verdict)),
      h("p.small.muted", separated(`Frame ${question.frame}`, words(question.family))),
    ),
  );
}

function details(view, question, { family, answer }, reasons) {
  const review = href(`runs/${view.id}/review`, { start: question.start, family, answer });
  return h(
    "div.stage",
    h("div.stack.tight", evidencePicture(view.id, question, 30), legend()),
    h(
      "div.stack",
      h(
        "div.row",
        outcome(question),
        question.basis && h("span.pill.muted", words(question.basis)),
      ),
      question.reason && h("p", reasons[question.reason]),
      h("p.muted", question.explanation),
      h("p.small.muted", "Choices: ", question.choices.join(" / ")),
      measurements(question),
      trace(question),
      h("p.small.muted", h("code", question.id)),
      question.answer !== null && h("div.row", h("a.button", { href: review }, "Review from here")),
    ),
  );
}
