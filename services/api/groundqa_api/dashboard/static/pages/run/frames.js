// A run's frames: the last to finish, and a page of all of them.

import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, duration, words } from "../../lib/format.js";
import { BUSY_MS, live } from "../../lib/live.js";
import { amend, href } from "../../lib/router.js";
import { imageUrl } from "../../parts/evidence.js";
import { pill, separated } from "../../parts/figures.js";
import { field, numberField, select } from "../../parts/forms.js";
import { isActive, pagedList } from "../../parts/lists.js";
import { empty, prose } from "../../parts/notices.js";

const STATUSES = ["done", "observed", "running", "queued", "failed", "cancelled"];
const PAGE = 24;

export function framesTab(view) {
  const choices = [["", "Any"], ...STATUSES.map((status) => [status, words(status)])];
  const status = select("status", choices, view.query.status, () => {
    amend({ status: status.value });
    list.turnTo(0);
  });

  // A search, because a run of distinct views has no even stride.
  async function positionOf(frame) {
    let [low, high] = [0, view.run.frames.total - 1];
    while (low < high) {
      const offset = Math.ceil((low + high) / 2);
      const { items } = await get(`${view.path}/frames`, { offset, limit: 1 });
      [low, high] = items[0].index <= frame ? [offset, high] : [low, offset - 1];
    }
    return low;
  }

  async function jump(frame) {
    const position = await positionOf(frame ?? 0);
    status.value = "";
    amend({ status: "" });
    list.turnTo(position);
  }

  const list = pagedList(view.signal, `${view.path}/frames`, {
    limit: PAGE,
    filters: () => ({ status: status.value }),
    render: (frames) =>
      frames.length
        ? h(
            "ul.gallery.small-tiles",
            frames.map((frame) => tile(view, frame)),
          )
        : empty(`No ${status.value} frames`, "Choose another status to see the rest."),
    every: () => (isActive(view.run) ? 2 * BUSY_MS : null),
  });
  return h(
    "div.stack",
    h(
      "div.fields.filters",
      field("Status", status),
      numberField("From frame", "frame", jump, { placeholder: "0" }),
    ),
    view.follow(list),
  );
}

/** While the run is under way. */
export function latestFrames(view) {
  const link = (frame) =>
    h("a", { href: questionsOf(view, frame), "data-key": frame }, picture(view, frame));
  const strip = live(view.signal, {
    async load() {
      const { done } = view.run.frames; // the dataset's latest may be an earlier run's
      if (!isActive(view.run) || !done) return [];
      return (await get(`${view.path}/overview`)).latest_frames.slice(0, done);
    },
    render: (frames) =>
      frames.length > 0 &&
      h("section.stack.tight", h("h2.label", "Just finished"), h("div.strip", frames.map(link))),
    every: () => null,
  });
  return view.follow(strip);
}

const questionsOf = (view, frame) => href(`runs/${view.id}/questions`, { start: frame });

const picture = (view, frame) =>
  h("img", { src: imageUrl(view.id, frame), alt: `Frame ${frame}`, loading: "lazy" });

function tile(view, { index, status, attempts, error, started_at, finished_at }) {
  const isDone = status === "done";
  const tookS = isDone && (new Date(finished_at) - new Date(started_at)) / 1000;
  const name = `Frame ${index}`;
  const effort = separated(tookS && duration(tookS), attempts > 1 && count(attempts, "attempt"));
  return h(
    "li.card.tile",
    { "data-key": `${index} ${status}` },
    isDone
      ? picture(view, index)
      : h("div.blank.small", { class: status }, error && h("p.bad", prose(error))),
    h(
      "div.spread.small",
      isDone ? h("a.cover", { href: questionsOf(view, index) }, name) : h("strong", name),
      h("span.muted", effort, " ", !isDone && pill(status)),
    ),
  );
}
