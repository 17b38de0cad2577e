// A run's progress and controls, as the list and the run's own page show them.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { baseName, count, duration, number, rate, shortPath } from "../lib/format.js";
import { mayChange } from "../lib/session.js";
import { action, confirmed } from "./actions.js";
import { bar, pill, separated, when } from "./figures.js";
import { isActive } from "./lists.js";
import { notice } from "./notices.js";

export const runName = (run) => baseName(run.output);

export const runOrigin = (run) =>
  separated(shortPath(run.spec.recording), run.owner, when(run.created_at), run.shared && "shared");

const STAGES = {
  observe: ({ observed, total }) => `Observing: ${number(observed)} of ${count(total, "frame")}`,
  map: ({ observed }) => `Mapping ${count(observed, "frame")}`,
  ask: ({ done, observed }) => `Asking: ${number(done)} of ${count(observed, "frame")}`,
};

export function runProgress(run) {
  if (run.task) return h("div"); // its frames are not known until it is planned
  const { total, observed, done, failed } = run.frames;
  const frames =
    run.status === "running"
      ? STAGES[run.stage](run.frames)
      : `${number(done)} of ${count(total, "frame")}`;
  const pace = isActive(run)
    ? separated(
        run.frames_per_s && rate(run.frames_per_s),
        run.time_left_s && `${duration(run.time_left_s)} left`,
      )
    : run.took_s > 0 && `took ${duration(run.took_s)}`;
  const tones = { succeeded: isEmpty(run) ? "warn" : "good", running: "accent" };
  const tone = tones[run.ending_as ?? run.status] ?? "muted";
  return h(
    "div.progress",
    bar(
      [
        [done, tone],
        [Math.min(observed, total - failed) - done, "accent faint"],
        [failed, "bad"],
      ],
      total,
      frames,
    ),
    h(
      "div.spread.small",
      h("span", separated(frames, failed && h("span.bad", `${number(failed)} failed`))),
      h("span.muted", pace),
    ),
  );
}

/** A run's or an evaluation's status. One that was stopped has ended, but for writing out. */
export const statusPill = (one) =>
  isEmpty(one) ? h("span.pill.warn", "No cases") : pill(one.ending_as ?? one.status);

const isEmpty = (run) => run.status === "succeeded" && Boolean(run.why_no_questions);

/** Why a run or an evaluation waits, why it failed, or why a run made no case. */
export function hindrance(one) {
  if (one.error) return notice("bad", one.error);
  const warning = isEmpty(one) ? one.why_no_questions : one.waiting;
  return warning ? notice("warn", warning) : null;
}

export function runControls(run, changed) {
  const post = (verb) => send("POST", `/runs/${run.id}/${verb}`).then(changed);
  const cancel = async () => {
    const consequence = "The models stop. What they have observed is kept, and Retry goes on from it.";
    if (await confirmed(`Cancel ${runName(run)}?`, consequence, "Cancel the run"))
      await post("cancel");
  };
  if (!mayChange(run) || run.ending_as) return null;
  if (isActive(run)) return action("Cancel", cancel);
  if (run.task) return null;
  return (
    (run.status !== "succeeded" || run.frames.failed > 0) && action("Retry", () => post("retry"))
  );
}
