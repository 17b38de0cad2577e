// How far a task has come: a merge, an upload that is being unpacked, or planning.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised, number, percent } from "../lib/format.js";
import { BUSY_MS } from "../lib/live.js";
import { bar } from "./figures.js";
import { isActive } from "./lists.js";
import { notice } from "./notices.js";

/** Its step while it runs, or why it failed. */
export function taskProgress(task) {
  if (!task) return null;
  if (!isActive(task)) return task.error && notice("bad", task.error);
  const { step, done, total, waiting } = task;
  const amount = total ? `${number(done)} of ${number(total)}` : done ? number(done) : "";
  return h(
    "div.progress.small",
    h("span", capitalised(waiting ?? step ?? "starting"), "… ", h("span.muted", amount)),
    total ? bar([[done, "accent"]], total, percent(done / total)) : null,
  );
}

/** Resolves once the task has succeeded, and tells `onState` of it meanwhile. */
export async function finished(task, onState) {
  while (isActive(task)) {
    onState(task);
    await new Promise((wake) => setTimeout(wake, BUSY_MS));
    task = await get(`/tasks/${task.id}`).catch((error) => {
      if (error.status >= 400 && error.status < 500) throw error;
      return task; // it goes on while the server restarts
    });
  }
  if (task.status !== "succeeded") throw new Error(task.error ?? "it was cancelled");
}
