// One run: its state, and a tab for each way of looking at its dataset.

import { get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { BUSY_MS, IDLE_MS, live } from "../../lib/live.js";
import { go, href, setTitle } from "../../lib/router.js";
import { mayChange } from "../../lib/session.js";
import { action, confirmed } from "../../parts/actions.js";
import { pill } from "../../parts/figures.js";
import { isActive } from "../../parts/lists.js";
import { notice } from "../../parts/notices.js";
import { hindrance, runControls, runName, runOrigin, runProgress } from "../../parts/run_status.js";
import { reviewTab } from "../review/tab.js";
import { balanceTab } from "./balance.js";
import { downloadsTab } from "./downloads.js";
import { evaluationsTab } from "./evaluations.js";
import { framesTab, latestFrames } from "./frames.js";
import { questionsTab } from "./questions.js";

const TABS = new Map([
  ["questions", ["Questions", questionsTab]],
  ["frames", ["Frames", framesTab]],
  ["balance", ["Balance", balanceTab]],
  ["review", ["Review", reviewTab]],
  ["evals", ["Evaluate", evaluationsTab]],
  ["files", ["Download", downloadsTab]],
]);

export function runPage(place, id, tab) {
  const current = TABS.has(tab) ? tab : "questions";
  const [tabName, renderTab] = TABS.get(current);
  const body = h("div.stack");
  // Tabs read `run`, the latest state. "change" fires when it has more frames or has ended.
  const view = Object.assign(new EventTarget(), place, { id, path: `/runs/${id}`, run: null });
  view.follow = (part) => {
    view.addEventListener("change", part.refresh);
    return part;
  };

  function render(run) {
    const before = view.run;
    view.run = run;
    setTitle(tabName, runName(run));
    if (!before) body.append(latestFrames(view), tabs(id, current), renderTab(view));
    else if (stage(before) !== stage(run)) view.dispatchEvent(new Event("change"));
    return header(run, head.refresh);
  }

  const head = live(place.signal, {
    load: () => get(view.path),
    render,
    every: (run) => (isActive(run) ? BUSY_MS : IDLE_MS),
  });
  return h("div.stack", head, body);
}

const stage = ({ status, frames }) => [status, frames.done, frames.failed].join();

const tabs = (id, current) =>
  h(
    "nav.tabs",
    { "aria-label": "This run" },
    [...TABS].map(([tab, [name]]) =>
      h("a", { href: href(`runs/${id}/${tab}`), "aria-current": tab === current && "page" }, name),
    ),
  );

function header(run, changed) {
  const path = `/runs/${run.id}`;
  const share = () => send(run.shared ? "DELETE" : "PUT", `${path}/share`).then(changed);

  async function remove() {
    const loss =
      "Its dataset and reviews go too, unless another run wrote to them. This cannot be undone.";
    if (!(await confirmed(`Delete ${runName(run)}?`, loss, "Delete the run"))) return;
    await send("DELETE", path);
    go("runs");
  }

  return h(
    "div.stack.tight",
    h(
      "div.run-head",
      h(
        "div",
        h("div.row", h("h1", runName(run)), pill(run.status)),
        h("p.small.muted", runOrigin(run)),
      ),
      runProgress(run),
      h(
        "div.row",
        runControls(run, changed),
        h("a.button", { href: href("runs/new", { like: run.id }) }, "Reuse spec"),
        mayChange(run) && action(run.shared ? "Unshare" : "Share", share),
        mayChange(run) && !isActive(run) && action("Delete", remove, "quiet"),
      ),
    ),
    hindrance(run),
    run.warnings.map((warning) => notice("warn", warning)),
  );
}
