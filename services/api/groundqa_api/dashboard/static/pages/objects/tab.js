// Judging the objects of a dataset's map, one at a time.

import { get, getDrawing, send } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { capitalised, count, number } from "../../lib/format.js";
import { BUSY_MS, IDLE_MS, live } from "../../lib/live.js";
import { amend } from "../../lib/router.js";
import { action, whileBusy } from "../../parts/actions.js";
import { pressShortcut } from "../../parts/keys.js";
import { isActive } from "../../parts/lists.js";
import { empty, failure, notice } from "../../parts/notices.js";
import { taskProgress } from "../../parts/tasks.js";
import { objectCard, objectTile, titleOf } from "./object.js";

const TILES_AT_ONCE = 48;
const WHY_NONE = "Its run asked about no object, or none of the names was seen in its frames.";
const AT_ONCE = { Prefer: "wait=0" }; // the next object need not wait for the labels

export function objectsTab(view) {
  const path = `${view.path}/objects`;
  const [problem, plan] = [h("div"), h("div.plan")];
  const announcer = h("p.unseen", { role: "status" });
  const desk = h("div.stack");
  const state = { id: Number(view.query.object), joinTo: null, judged: [], tiles: TILES_AT_ONCE };
  let map;
  let drawn;

  const current = () => map.objects.find(({ id }) => id === state.id) ?? map.objects[0];

  function show(id) {
    Object.assign(state, { id, joinTo: null });
    amend({ object: id });
    draw();
    patch(announcer, titleOf(current()));
    if (desk.getBoundingClientRect().top < 0) desk.scrollIntoView();
  }

  /** Keys pressed meanwhile are dropped: a verdict must never land on an object not yet seen. */
  const record = (verdicts, then) =>
    whileBusy(desk, async () => {
      try {
        map = await send("POST", path, { verdicts }, AT_ONCE);
        patch(problem);
        then?.();
      } catch (error) {
        patch(problem, failure(error));
      }
      status.refresh();
    });

  /** A verdict on another object leaves this one shown. */
  function judge(verdict, one = current()) {
    const at = map.objects.indexOf(one);
    const onward = [...map.objects.slice(at + 1), ...map.objects.slice(0, at)];
    const next = onward.find((other) => !other.is_reviewed)?.id ?? verdict.same_as ?? one.id;
    const shown = one === current() ? next : state.id;
    return record([{ id: one.id, ...verdict }], () => {
      state.judged.push(one);
      show(shown);
    });
  }

  const withdraw = (id) =>
    record([{ id, withdraw: true }], () => {
      state.judged = state.judged.filter((one) => one.id !== id);
      show(id);
    });

  const commands = {
    judge,
    withdraw,
    move(step) {
      const other = map.objects[map.objects.indexOf(current()) + step];
      if (other) show(other.id);
    },
    offerJoin(id) {
      state.joinTo = id;
      draw();
    },
  };

  function draw() {
    const one = current();
    state.id = one.id; // so that someone else's verdict, which changes the order, leaves it shown
    const rest = map.objects.length - state.tiles;
    const more = () => {
      state.tiles += TILES_AT_ONCE;
      draw();
    };
    const judged = map.objects.filter((other) => other.is_reviewed).length;
    const tile = (other) => objectTile(other, other === one, () => show(other.id));
    if (!desk.firstChild) desk.append(h("div.halves", h("div"), mapCard(plan)), h("div.stack"));
    patch(desk.firstChild.firstChild, objectCard(one, map, state, commands));
    patch(
      desk.lastChild,
      h("h2", `${count(map.objects.length, "object")}, ${number(judged)} judged`),
      h("div.gallery.small-tiles", map.objects.slice(0, state.tiles).map(tile)),
      rest > 0 && h("div.row", h("button", { onclick: more }, `Show more of the other ${rest}`)),
    );
    for (const shape of plan.querySelectorAll("[data-id]"))
      shape.classList.toggle("current", Number(shape.dataset.id) === one.id);
  }

  /** The drawing is fetched again only when it would differ. */
  async function load() {
    const found = await get(path);
    const looks = JSON.stringify(found.objects.map((one) => [one.id, one.name, one.reason]).sort());
    if (!found.why_no_map && looks !== drawn) {
      plan.replaceChildren(await getDrawing(`${path}/map.svg`));
      drawn = looks;
    }
    return found;
  }

  function render(found) {
    if (found.why_no_map) return empty("This dataset has no map", found.why_no_map);
    const lapsed = lapsedVerdicts(found, (id) => record([{ id, withdraw: "lapsed" }]));
    if (!found.objects.length) return [lapsed, empty("The map has no objects", WHY_NONE)];
    // An answer that set out before a verdict must not take it off the page.
    if (!desk.hasAttribute("aria-busy")) map = found;
    draw();
    return [lapsed, relabelling(found, () => record([]))];
  }

  plan.onclick = ({ target }) => target.dataset.id && show(Number(target.dataset.id));
  document.addEventListener("keydown", (event) => pressShortcut(event, desk), {
    signal: view.signal,
  });
  const every = ({ task }) => (task && isActive(task) ? BUSY_MS : IDLE_MS);
  const status = view.follow(live(view.signal, { load, render, every }));
  return h("div.stack.tight.objects", status, problem, desk, announcer);
}

const mapCard = (plan) =>
  h(
    "figure.card.stack.tight",
    plan,
    h(
      "figcaption.small.muted",
      "From above: ",
      h("span.good", "sure"),
      ", ",
      h("span.warn", "doubtful"),
      " and ruled out, with ",
      h("span.accent", "the robot's path"),
      " from its dot.",
    ),
  );

const lapsedVerdicts = ({ lapsed_verdicts: lapsed, why_no_verdicts: closed }, withdraw) =>
  lapsed.length > 0 &&
  h(
    "details.notice.warn",
    h("summary", `${count(lapsed.length, "verdict")} kept, but with no effect on this map`),
    lapsed.map(({ id, text }) =>
      h(
        "div.spread",
        { "data-key": text },
        h("p", capitalised(text)),
        !closed && action("Withdraw", () => withdraw(id)),
      ),
    ),
  );

/** Whether the labels follow the verdicts. It keeps its room, so that no button moves. */
function relabelling({ task, why_no_verdicts: closed, is_half_relabelled: isHalf }, finish) {
  const halfDone = "A relabelling was cut short. Until it is finished, the labels cannot be used.";
  const failed = isHalf ? "Relabelling failed" : "The last verdicts were not stored";
  if (task && isActive(task))
    return h("div.relabelling", taskProgress({ ...task, step: task.step ?? "relabelling" }));
  return h(
    "div.stack.tight.relabelling",
    closed && notice("warn", closed),
    task && notice("bad", `${failed}: ${task.error}`),
    isHalf
      ? h("div.row", notice("warn", halfDone), !closed && action("Finish relabelling", finish))
      : h("p.small.muted", "The labels follow every verdict in force."),
  );
}
