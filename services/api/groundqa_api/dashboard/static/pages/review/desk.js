// One case at a time, judged by keyboard or by touch.

import { get, send } from "../../lib/api.js";
import { connection } from "../../lib/connection.js";
import { h, patch } from "../../lib/dom.js";
import { imageUrl } from "../../parts/evidence.js";
import { failure, loading } from "../../parts/notices.js";
import { caseView, finishedView } from "./case.js";

/** `saved` is called after each verdict. The element's `refresh()` looks for more cases. */
export function reviewDesk(view, queue, { saved, enlarge }) {
  const [problem, content] = [h("div"), h("div", loading())];
  const announcer = h("p.unseen", { role: "status" });
  const state = { position: -1, question: null, showsEvidence: true };
  const trail = []; // where each verdict was given, so that "back" finds the last one
  let isBusy = false;

  /** Keys pressed meanwhile are dropped: a verdict must never land on a case not yet seen. */
  const guarded =
    (step) =>
    async (...given) => {
      if (isBusy) return;
      isBusy = true;
      content.setAttribute("aria-busy", "true");
      await step(...given).then(
        () => patch(problem),
        (error) => patch(problem, failure(error)),
      );
      content.removeAttribute("aria-busy");
      isBusy = false;
    };

  async function show(wanted) {
    await queue.reach(wanted);
    const position = Math.min(Math.max(wanted, 0), queue.cases.length);
    const start = queue.cases[position]?.start;
    const question = start && (await get(`${view.path}/questions`, { start, limit: 1 })).items[0];
    if (question) await picture(question.frame);
    Object.assign(state, { position, question });
    draw();
    patch(
      announcer,
      question ? `${question.question} The label is ${question.answer}.` : "No more cases.",
    );
    const following = queue.cases[position + 1];
    if (following) picture(parseInt(following.start, 10));
  }

  const picture = (frame) =>
    h("img", { src: imageUrl(view.id, frame) })
      .decode()
      .catch(() => {});

  function draw() {
    patch(
      content,
      state.question
        ? caseView(view.id, state, queue, commands)
        : finishedView(view.run, queue, commands, enlarge),
    );
  }

  async function judge(verdict, correction) {
    if (!state.question) return;
    state.question = await send("POST", `${view.path}/reviews`, {
      id: state.question.id,
      verdict,
      correction,
    });
    const listed = queue.cases.find(({ id }) => id === state.question.id);
    if (listed) listed.verdict = state.question.review?.verdict;
    saved();
    if (verdict === "withdrawn") return draw();
    trail.push(state.position);
    await show(await queue.next(state.position));
  }

  const commands = {
    judge: guarded(judge),
    choose: (choice) =>
      choice === state.question.answer ? commands.judge("right") : commands.judge("wrong", choice),
    back: guarded(() => show(trail.pop() ?? state.position - 1)),
    forward: guarded(() => show(state.position + 1)),
    resume: guarded(async () => state.question || show(await queue.next(state.position))),
    toggleEvidence() {
      state.showsEvidence = !state.showsEvidence;
      draw();
    },
  };

  // Each key is that of a button, so the page shows every shortcut that there is.
  function onKey(event) {
    const isTyping =
      event.target.matches("input, select, textarea") || document.querySelector("dialog");
    if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const buttons = [...content.querySelectorAll("[aria-keyshortcuts]")];
    const isFor = (button) =>
      button.getAttribute("aria-keyshortcuts").toLowerCase() === event.key.toLowerCase();
    if (buttons.some(isFor)) event.preventDefault();
    buttons.find(isFor)?.click();
  }

  document.addEventListener("keydown", onKey, { signal: view.signal });
  connection.addEventListener("restored", commands.resume, { signal: view.signal });
  commands.resume();
  return Object.assign(h("div.stack", problem, content, announcer), { refresh: commands.resume });
}
