// One case at a time, judged by keyboard or by touch.

import { get, send } from "../../lib/api.js";
import { connection } from "../../lib/connection.js";
import { h, patch } from "../../lib/dom.js";
import { whileBusy } from "../../parts/actions.js";
import { pressShortcut } from "../../parts/keys.js";
import { failure, loading } from "../../parts/notices.js";
import { labelText } from "../dataset/case_picture.js";
import { caseView, finishedView } from "./case.js";
import { judgeWrong, showDraft } from "./true_answer.js";

const PHONE = matchMedia("(max-width: 899px)");

/** `saved` is called after each verdict. The element's `refresh()` looks for more cases. */
export function reviewDesk(view, queue, { saved, enlarge }) {
  const [problem, content] = [h("div"), h("div", loading())];
  const announcer = h("p.unseen", { role: "status" });
  const state = { position: -1, question: null, showsEvidence: true };
  // The cases seen so far. They are kept whole, since a run can change their places in the queue.
  const trail = [];

  /** Keys pressed meanwhile are dropped: a verdict must never land on a case not yet seen. */
  const guarded =
    (step) =>
    (...given) =>
      whileBusy(content, () =>
        step(...given).then(
          () => patch(problem),
          (error) => patch(problem, failure(error)),
        ),
      );

  const placeOf = (one) => queue.cases.findIndex(({ id }) => id === one?.id);

  async function show(wanted) {
    const query = { start: wanted?.start, limit: 1, blind: true };
    const question = wanted && (await get(`${view.path}/questions`, query)).items[0];
    await Promise.all(question?.image_urls.map(preload) ?? []);
    Object.assign(state, { position: wanted ? placeOf(wanted) : queue.cases.length, question });
    draw();
    if (PHONE.matches && question) content.scrollIntoView();
    const label = question && state.showsEvidence && `The label is ${labelText(question)}.`;
    patch(announcer, question ? [question.question, " ", label] : "No more cases.");
  }

  const preload = (src) =>
    h("img", { src })
      .decode()
      .catch(() => {});

  function draw() {
    patch(
      content,
      state.question
        ? caseView(view, state, queue, commands)
        : finishedView(view, queue, commands, enlarge),
    );
    if (state.question) showDraft(content, state.question);
  }

  /** To the following case, or with `toOpen` to the next that this reviewer has not judged. */
  async function advance({ toOpen }) {
    const from = state.question;
    await queue.load(from?.id);
    const ahead = queue.cases.slice(placeOf(from) + 1);
    const isOpen = (one) => !one.verdict;
    await show(
      toOpen && queue.isFinite ? (ahead.find(isOpen) ?? queue.cases.find(isOpen)) : ahead[0],
    );
    if (from) trail.push(from);
  }

  async function judge(verdict, details) {
    if (!state.question) return;
    const { id } = state.question;
    const review = { id, verdict, seed: queue.seed, ...details };
    state.question = await send("POST", `${view.path}/reviews`, review);
    saved();
    if (verdict !== "withdrawn") return advance({ toOpen: true });
    await queue.load(id);
    await show(state.question);
  }

  async function back() {
    const earlier = trail.at(-1) ?? queue.cases[state.position - 1];
    if (earlier) await show(earlier);
    trail.pop();
  }

  const commands = {
    judge: guarded(judge),
    judgeWrong: () => judgeWrong(content, commands.judge),
    back: guarded(back),
    forward: guarded(() => advance({ toOpen: false })),
    resume: guarded(async () => {
      if (!state.question && (queue.isFinite || state.position < 0))
        await advance({ toOpen: true });
    }),
    toggleEvidence() {
      state.showsEvidence = !state.showsEvidence;
      draw();
    },
  };

  const onKey = (event) =>
    pressShortcut(event, content, () => {
      if (/^[\d.]$/.test(event.key)) content.querySelector("[name=number]")?.select();
    });

  document.addEventListener("keydown", onKey, { signal: view.signal });
  connection.addEventListener("restored", commands.resume, { signal: view.signal });
  commands.resume();
  return Object.assign(h("div.stack", problem, content, announcer), { refresh: commands.resume });
}
