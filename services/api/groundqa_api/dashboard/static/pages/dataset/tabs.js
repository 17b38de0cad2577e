// What the pages of a dataset and of a run share: the tabs, and sharing and deleting.

import { send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { BUSY_MS, IDLE_MS, live } from "../../lib/live.js";
import { href, setTitle } from "../../lib/router.js";
import { mayChange } from "../../lib/session.js";
import { action, confirmed } from "../../parts/actions.js";
import { isActive } from "../../parts/lists.js";
import { objectsTab } from "../objects/tab.js";
import { reviewTab } from "../review/tab.js";
import { evaluationsTab } from "../run/evaluations.js";
import { balanceTab } from "./balance.js";
import { downloadsTab } from "./downloads.js";
import { isChanging } from "./list.js";
import { questionsTab } from "./questions.js";

export const DATASET_TABS = [
  ["questions", "Questions", questionsTab],
  ["balance", "Balance", balanceTab],
  ["objects", "Objects", objectsTab],
  ["review", "Review", reviewTab],
  ["evals", "Evaluate", evaluationsTab],
  ["files", "Download", downloadsTab],
];

/**
 * A page under `section`, which is "datasets" or "runs". `load(path)` gives `{ dataset, run }`.
 * Tabs read the latest of both from their `view`, whose "change" fires when there are more frames.
 */
export function tabbedPage(place, section, id, tab, { tabs, load, header, above }) {
  const [current, tabName, renderTab] = tabs.find(([key]) => key === tab) ?? tabs[0];
  const base = `${section}/${id}`;
  const view = Object.assign(new EventTarget(), place, { id, base, path: `/${base}` });
  view.follow = (part) => {
    view.addEventListener("change", part.refresh);
    return part;
  };
  const link = ([key, name]) =>
    h("a", { href: href(`${base}/${key}`), "aria-current": key === current && "page" }, name);
  const body = h("div.stack");
  let stage;

  function render(state) {
    if (!state.dataset) {
      body.replaceChildren();
      return header(state);
    }
    if (state.dataset.task || state.run.task) {
      setTitle(state.dataset.name);
      return header(state, head.refresh); // there is nothing to show in the tabs yet
    }
    const before = stage;
    const { dataset, run } = state;
    stage = JSON.stringify([dataset.status, dataset.case_count, run.status, run.frames]);
    Object.assign(view, state);
    setTitle(tabName, state.dataset.name);
    if (before === undefined) {
      const nav = h("nav.tabs", { "aria-label": "This dataset" }, tabs.map(link));
      body.append(...[above?.(view), nav, renderTab(view)].filter(Boolean));
    } else if (before !== stage) view.dispatchEvent(new Event("change"));
    return header(state, head.refresh);
  }

  const head = live(place.signal, {
    load: () =>
      load(view.path).catch((error) => {
        if (error.status === 404) body.replaceChildren(); // it was deleted or unshared
        throw error;
      }),
    render,
    every: ({ dataset, run }) =>
      dataset && (isChanging(dataset) || isActive(run) ? BUSY_MS : IDLE_MS),
  });
  return h("div.stack", head, body);
}

export function shareButton(dataset, changed) {
  const path = `/datasets/${dataset.id}/share`;
  const share = () => send("PUT", path).then(changed);

  async function unshare() {
    const consequence =
      "Other members can no longer see it, and their evaluations under way are cancelled. Their " +
      "reviews stay in it. What they have downloaded, merged or evaluated stays theirs.";
    if (await confirmed(`Unshare ${dataset.name}?`, consequence, "Unshare the dataset"))
      await send("DELETE", path).then(changed);
  }
  return mayChange(dataset) && (dataset.shared ? action("Unshare", unshare) : action("Share", share));
}

/** What deleting the dataset does, as sentences. */
export const lossOf = ({ evaluations: { active, finished } }) =>
  [
    "The dataset's images, labels and reviews are deleted.",
    active && `This cancels ${count(active, "evaluation")} under way.`,
    finished &&
      `The reports and the leaderboard of its ${count(finished, "finished evaluation")} stay.`,
    "This cannot be undone.",
  ]
    .filter(Boolean)
    .join(" ");
