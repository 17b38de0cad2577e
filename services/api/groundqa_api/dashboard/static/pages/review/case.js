// What a reviewer sees of a case, and of the end of the queue.

import { h } from "../../lib/dom.js";
import { count, number, words } from "../../lib/format.js";
import { session } from "../../lib/session.js";
import { evidencePicture, legend, measurements, trace } from "../../parts/evidence.js";
import { bar, pill, separated, toneOf, when } from "../../parts/figures.js";
import { empty } from "../../parts/notices.js";
import { noQuestions } from "../run/overview.js";

const KEY_CAPS = { ArrowLeft: "←", ArrowRight: "→" };

const keyed = (key, label, onclick, attributes = {}) =>
  h(
    "button",
    { onclick, "aria-keyshortcuts": key, ...attributes },
    key && h("kbd", { "aria-hidden": "true" }, KEY_CAPS[key] ?? key),
    label,
  );

export function caseView(runId, { question, position, showsEvidence }, queue, commands) {
  const reviews = question.review?.reviews ?? [];
  const mine = reviews.find(({ reviewer }) => reviewer === session.user.name);
  const verdict = (key, name) =>
    keyed(key, words(name), () => commands.judge(name), {
      class: `verdict ${toneOf(name)}`,
      "aria-pressed": String(mine?.verdict === name),
    });
  const choice = (text, at) => {
    const note =
      text === question.answer ? "label" : text === mine?.correction && "your correction";
    const label = [h("span", text), note && h("span.pill.accent", note)];
    return keyed(at < 9 && String(at + 1), label, () => commands.choose(text), {
      class: note && "chosen",
    });
  };
  return h(
    "div.stage",
    h(
      "div.stack.tight",
      { class: !showsEvidence && "bare" },
      evidencePicture(runId, question, 30),
      h(
        "div.spread",
        legend(),
        keyed(
          "E",
          showsEvidence ? "Hide the evidence" : "Show the evidence",
          commands.toggleEvidence,
          { class: "quiet" },
        ),
      ),
    ),
    h(
      "div.card.stack",
      queue.isSample && progress(queue.cases),
      h(
        "div",
        h(
          "p.small.muted",
          separated(
            queue.isSample && `Case ${position + 1}`,
            `Frame ${question.frame}`,
            words(question.family),
          ),
        ),
        h("h2.question", question.question),
      ),
      h(
        "div.choices",
        { role: "group", "aria-label": "Pick the true answer" },
        question.choices.map(choice),
      ),
      h("div.verdicts", verdict("R", "right"), verdict("W", "wrong"), verdict("U", "unclear")),
      h(
        "div.spread.nowrap",
        keyed("ArrowLeft", "Back", commands.back, { class: "quiet" }),
        mine && keyed("X", "Withdraw", () => commands.judge("withdrawn"), { class: "quiet" }),
        keyed("ArrowRight", "Skip", commands.forward, { class: "quiet" }),
      ),
      reviews.length > 0 && h("ul.stack.tight.small", reviews.map(opinion)),
      h("p.small.muted", question.explanation),
      question.instances.length > 0 &&
        h("details", h("summary", "Measurements"), measurements(question)),
      trace(question),
    ),
  );
}

const opinion = ({ verdict, correction, reviewer, reviewed_at }) =>
  h(
    "li",
    pill(verdict),
    " ",
    separated(correction && `corrected to ${correction}`, reviewer, when(reviewed_at)),
  );

function progress(cases) {
  const tones = cases.filter((one) => one.verdict).map((one) => toneOf(one.verdict));
  const parts = ["good", "bad", "warn"].map((tone) => [
    tones.filter((one) => one === tone).length,
    tone,
  ]);
  const text = `${number(tones.length)} of ${number(cases.length)} reviewed`;
  return h("div.progress.small", bar(parts, cases.length, text), h("p", text));
}

export function finishedView(run, { cases, isSample }, commands, enlarge) {
  if (!cases.length)
    return isSample ? noQuestions(run) : empty("No cases here", "Try another family.");
  const back = keyed("ArrowLeft", "Back", commands.back);
  if (!isSample) return empty("That was the last case", "", back);
  const open = cases.filter((one) => !one.verdict).length;
  if (open)
    return empty(
      `${count(open, "case")} skipped`,
      "The cases after a skipped one count once it has a verdict.",
      h("div.row", back, h("button.primary", { onclick: commands.resume }, "Go to the first")),
    );
  const more = enlarge && h("button.primary", { onclick: enlarge }, "Double the sample");
  return empty(
    "The sample is reviewed",
    `All ${count(cases.length, "case")} have a verdict.`,
    h("div.row", back, more),
  );
}
