// What a run would do, or why it would be refused. All of it comes from the server's own plan.

import { send } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import { withLabels } from "../../lib/wording.js";
import { fieldOf } from "../../parts/forms.js";
import { destination, notice } from "../../parts/notices.js";
import { uploadCount } from "./files.js";

/**
 * The element has `show(filled)` and `check(filled)`, for what `readSpec` gives. `onMended` is told
 * of each field that was wrong and no longer is, which an edit to another field may bring about.
 */
export function forecast(labels, onMended) {
  const element = h("div.stack.tight.forecast", { role: "status" });
  const wrong = new Set();
  let [wanted, isAsking] = [null, false];

  /** Resolves to the `plan`, or else to the `errors`, those of unreadable fields among them. */
  async function check({ spec, errors: unread }) {
    const { plan, errors } = await send("POST", "/dashboard/forecast", { spec });
    for (const { field } of errors) wrong.add(field);
    const others = errors.filter(({ field }) => !blames(unread, field));
    return { plan: !unread.length && plan, errors: [...unread, ...others] };
  }

  // One request at a time, and then one for whatever has been typed meanwhile.
  async function ask() {
    const asked = wanted;
    isAsking = true;
    const { plan, errors } = await check(asked.filled).catch(({ message }) => {
      asked.key = null; // so that it is asked for again
      return { errors: [{ field: "", message }] };
    });
    isAsking = false;
    if (asked !== wanted) return wanted && ask();
    for (const field of wrong) if (!blames(errors, field) && wrong.delete(field)) onMended(field);
    element.classList.remove("stale");
    patch(element, plan ? outlook(plan, labels()) : faults(errors, labels()));
  }

  function show(filled) {
    const key = JSON.stringify([filled, uploadCount()]);
    if (key === wanted?.key) return;
    wanted = filled.spec.recording ? { filled, key } : null;
    element.classList.add("stale"); // it keeps its room, so that no button moves under a click
    if (!wanted || !element.firstChild) patch(element, wanted && h("p", "Planning…"));
    if (wanted && !isAsking) ask();
  }

  return Object.assign(element, { show, check });
}

const blames = (errors, field) => errors.some((one) => one.field === field);

function faults(errors, labels) {
  function fault({ field, message }) {
    const label = labels[fieldOf(field)];
    return notice("warn", `${label ? `${label}: ` : ""}${withLabels(message, labels)}`);
  }
  return h("div.stack.tight.faults", errors.map(fault));
}

const outlook = (plan, labels) => [
  h("p.muted", frames(plan)),
  plan.dataset_frames > 0
    ? notice(plan.shared ? "warn" : "accent", extension(plan))
    : h("p.muted", `This run makes the ${plan.shared ? "shared" : "new"} dataset “${plan.dataset}”.`),
  plan.warnings.map((warning) => notice("warn", withLabels(warning, labels))),
  Object.entries(plan.picture_hosts).map(([model, host]) => destination(model, host)),
];

function frames({ requested_frames: requested, distinct_frames: distinct, ...plan }) {
  const about = plan.is_estimate ? "About " : "";
  const made = (distinct ?? requested) - plan.held_frames;
  return [
    distinct && `${about}${number(distinct)} of ${count(requested, "frame")} add a new view.`,
    made ? `${about}${count(made, "frame")} will be made.` : "No frame is left to make.",
    plan.held_frames && `The dataset already holds ${number(plan.held_frames)} of those chosen.`,
  ]
    .filter(Boolean)
    .join(" ");
}

const extension = ({ dataset, shared, dataset_frames: frames }) =>
  `This run writes to your dataset “${dataset}”, which has ${count(frames, "frame")}` +
  `${shared ? " and is shared with the lab" : ""}. For a new one, give another dataset name.`;
