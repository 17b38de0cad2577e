// What a reviewer sees of a case, and of the end of the queue.

import { h } from "../../lib/dom.js";
import { count, number, words } from "../../lib/format.js";
import { isStrip, legend, measurements, trace } from "../../parts/evidence.js";
import { bar, pill, separated, toneOf, when } from "../../parts/figures.js";
import { keyed } from "../../parts/keys.js";
import { empty } from "../../parts/notices.js";
import { casePicture, frameName, labelText } from "../dataset/case_picture.js";
import { noQuestions } from "../dataset/overview.js";
import { ownMisnamed, ownReview } from "./queues.js";
import { trueAnswer } from "./true_answer.js";

/** Without its evidence, a case shows nothing that gives the label away. */
export function caseView(view, { question, position, showsEvidence }, queue, commands) {
  const mine = ownReview(question);
  const quiet = (key, label, onclick) => keyed(key, label, onclick, { class: "quiet" });
  const verdict = (key, name, onclick = () => commands.judge(name)) =>
    keyed(key, words(name), onclick, {
      class: `verdict ${toneOf(name)}`,
      "aria-pressed": String(mine?.verdict === name),
    });
  const misnamed = (name, at) =>
    keyed(
      at === 0 && "N",
      `Wrongly named: ${name}`,
      () => commands.judge("wrong", { misnamed: name }),
      {
        title: `Marks every question of this frame about the ${name} as wrong`,
        "aria-pressed": String(ownMisnamed(question).includes(name)),
      },
    );
  const hasBoxes = showsEvidence && question.instances.length > 0;
  const place = separated(
    queue.isFinite && position >= 0 && `Case ${position + 1}`,
    frameName(question),
    words(question.family),
  );
  return h(
    "div.stage.desk",
    h(
      "div.stack.tight",
      {
        class: [!showsEvidence && "bare", question.answer_type === "point" && "pointing"]
          .filter(Boolean)
          .join(" "),
      },
      // A screen reader would read the evidence out.
      Object.assign(casePicture(view, question), { ariaHidden: String(!showsEvidence) }),
      h(
        "div.spread",
        legend(question),
        quiet(
          "E",
          `${showsEvidence ? "Hide" : "Show"} the label and evidence`,
          commands.toggleEvidence,
        ),
      ),
    ),
    h(
      "div.card.stack",
      queue.isFinite && progress(queue),
      h(
        "div.asked",
        h("p.small.muted", place),
        h("h2.question", question.question),
        showsEvidence && h("p.small.muted", "Label ", h("span.answer", labelText(question))),
      ),
      h(
        "div.verdicts",
        verdict("R", "right"),
        verdict("W", "wrong", commands.judgeWrong),
        verdict("U", "unclear"),
      ),
      trueAnswer(question, showsEvidence, commands.judge),
      h("div.row", hasBoxes && namesInFrame(question).map(misnamed)),
      h(
        "div.spread.nowrap",
        quiet("ArrowLeft", "Back", commands.back),
        mine && quiet("X", mine.misnamed ? "Undo" : "Withdraw", () => commands.judge("withdrawn")),
        quiet("ArrowRight", "Skip", commands.forward),
      ),
      showsEvidence && [
        opinions(question),
        h("p.small.muted", question.explanation),
        hasBoxes && h("details", h("summary", "Measurements"), measurements(question)),
        trace(question),
      ],
    ),
  );
}

/** A misnaming covers the last frame's cases, so it is offered only for what that frame shows. */
function namesInFrame(question) {
  const isShown = (name) => question.instances.some((one) => one.name === name && !one.doubt);
  return [...new Set(question.objects)].filter((name) => !isStrip(question) || isShown(name));
}

export function opinions(question) {
  const opinion = ({ verdict, correction, misnamed, reviewer, reviewed_at: moment }) =>
    h(
      "li",
      pill(verdict),
      " ",
      separated(
        correction && `corrected to ${labelText(question, correction)}`,
        misnamed && `the ${misnamed} is wrongly named`,
        reviewer,
        when(moment),
      ),
    );
  return question.review && h("ul.stack.tight.small", question.review.reviews.map(opinion));
}

function progress({ cases, models }) {
  const tones = cases.filter((one) => one.verdict).map((one) => toneOf(one.verdict));
  const parts = ["good", "bad", "warn"].map((tone) => [
    tones.filter((one) => one === tone).length,
    tone,
  ]);
  const text = `${number(tones.length)} of ${number(cases.length)} reviewed by you`;
  return h(
    "div.progress.small",
    bar(parts, cases.length, text),
    h("p", separated(text, models && `${models.join(" and ")} disagree on these`)),
  );
}

export function finishedView(view, { cases, isFinite, models }, commands, enlarge) {
  if (models?.length === 0)
    return empty("No two models to compare", "Evaluate two models on the same cases first.");
  if (!cases.length) {
    if (models)
      return empty(
        "The two best models agree",
        `${models.join(" and ")} got the same cases right.`,
      );
    return isFinite ? noQuestions(view) : empty("No cases here", "Try another family.");
  }
  const back = keyed("ArrowLeft", "Back", commands.back);
  if (!isFinite) return empty("That was the last case", "", back);
  const open = cases.filter((one) => !one.verdict).length;
  if (open)
    return empty(
      `${count(open, "case")} skipped`,
      models ? "" : "The cases after a skipped one count once it has a verdict.",
      h("div.row", back, h("button.primary", { onclick: commands.resume }, "Go to the first")),
    );
  if (models)
    return empty(
      "These cases are reviewed",
      "To score a model on the corrected labels, evaluate it again, and under More options " +
        "choose to reuse its replies.",
      back,
    );
  const more = enlarge && h("button.primary", { onclick: enlarge }, "Double the sample");
  return empty(
    "The sample is reviewed",
    `All ${count(cases.length, "case")} have your verdict.`,
    h("div.row", back, more),
  );
}
