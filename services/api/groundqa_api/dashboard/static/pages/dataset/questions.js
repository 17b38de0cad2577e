// A dataset's questions, each over its image, with filters.

import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, number, words } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { amend, href } from "../../lib/router.js";
import { openDialog } from "../../parts/actions.js";
import { legend, measurements, trace } from "../../parts/evidence.js";
import { pager, separated } from "../../parts/figures.js";
import { field, numberField, select } from "../../parts/forms.js";
import { empty, toast } from "../../parts/notices.js";
import { opinions } from "../review/case.js";
import { casePicture, frameName, frameOf, outcome } from "./case_picture.js";
import { caveats, noQuestions, sum, tally, whileIndexing, withStatus } from "./overview.js";

const PAGE = 12;
const NO_FILTERS = { family: "", status: "", answer: "", reason: "", review: "", start: "" };
const REVIEW_STATES = ["unreviewed", "right", "wrong", "corrected", "unclear", "disputed"];
const MAX_FRAME = 2 ** 31 - 1;
const MAX_TRAIL = 50;

export function questionsTab(view) {
  let query = view.query;

  /** `trail` is where the earlier pages start. It is kept in the address, for Back and a reload. */
  function change(changes, trail = []) {
    query = amend({ ...changes, trail: trail.slice(-MAX_TRAIL).join("-") });
    if (tab.getBoundingClientRect().top < 0) tab.scrollIntoView();
    tab.refresh();
  }

  async function load() {
    const overview = await get(`${view.path}/overview`);
    const page = await get(`${view.path}/questions`, { ...query, trail: "", limit: PAGE });
    return { ...overview, page };
  }

  function render({ page, ...overview }) {
    if (!overview.kinds.length) return h("div.stack", caveats(overview), noQuestions(view));
    const clear = h("button", { onclick: () => change(NO_FILTERS) }, "Clear the filters");
    return h(
      "div.stack",
      h(
        "div.fields.filters.one-row",
        filters(overview.reviewed_kinds, query, change),
        startFields(overview.sources, page.items[0], jump),
      ),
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

  async function jump(source, frame = 0) {
    const wanted = { source, frame: Math.min(frame, MAX_FRAME) };
    await get(`${view.path}/questions/start`, wanted).then(change, ({ message }) =>
      toast("bad", message),
    );
  }

  function pages({ total, next }) {
    const earlier = query.trail?.split("-") ?? [];
    const back = () => change({ start: earlier.at(-1) }, earlier.slice(0, -1));
    const isFirst = (query.start ?? "0") === "0";
    const onward = () => change({ start: next }, [...earlier, query.start ?? "0"]);
    const backLabel = earlier.length || isFirst ? "Previous" : "First";
    return pager(!isFirst && back, count(total, "question"), next && onward, backLabel);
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
  const cases = withStatus(inFamily, "answered").filter(
    ({ outcome }) => !query.answer || outcome === query.answer,
  );
  const verdicts = REVIEW_STATES.map((state) => {
    const states = state === "wrong" ? [state, "corrected"] : [state];
    return [state, sum(cases.filter(({ review }) => states.includes(review)))];
  });
  return [
    filter("Family", "family", tally(kinds, "family"), words, {}),
    filter("Outcome", "status", statuses, words, others),
    filter("Answer", "answer", outcomes("answered"), String, others),
    filter("Rejection", "reason", outcomes("rejected"), words, others),
    filter("Review", "review", verdicts, words, { reason: "" }),
  ];
}

/** Frames go by the numbers on the cards, which begin again with each source of a merge. */
function startFields(sources, first, jump) {
  const { source = sources.at(-1), index = first?.frame } = first ? frameOf(first) : {};
  function chooseSource({ target }) {
    target.closest(".filters").querySelector("[name=start]").value = "";
    jump(target.value);
  }
  return [
    sources.length > 1 && field("From source", select("source", sources, source, chooseSource)),
    numberField("From frame", "start", (frame) => jump(source, frame), { placeholder: index }),
  ];
}

function card(view, question, query, reasons) {
  const open = () => openDialog(question.question, details(view, question, query, reasons), "wide");
  return h(
    "li.card.tile",
    { "data-key": question.id },
    casePicture(view, question),
    h(
      "div.stack.tight",
      h("button.cover", { onclick: open }, question.question),
      h("div.row", outcome(question)),
      h("p.small.muted", separated(frameName(question), words(question.family))),
    ),
  );
}

function details(view, question, { family, answer, review }, reasons) {
  const desk = href(`${view.base}/review`, { start: question.start, family, answer, review });
  return h(
    "div.stage",
    h("div.stack.tight", casePicture(view, question), legend(question)),
    h(
      "div.stack",
      h(
        "div.row",
        outcome(question),
        question.basis && h("span.pill.muted", words(question.basis)),
      ),
      question.reason && h("p", reasons[question.reason]),
      h("p.muted", question.explanation),
      question.choices.length > 0 && h("p.small.muted", "Choices: ", question.choices.join(" / ")),
      opinions(question),
      measurements(question),
      trace(question),
      h("p.small.muted", h("code", question.id)),
      question.answer !== null && h("div.row", h("a.button", { href: desk }, "Review from here")),
    ),
  );
}
