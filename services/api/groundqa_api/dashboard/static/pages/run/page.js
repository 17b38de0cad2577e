// One run: its state and its frames, with the tabs of the dataset that it writes.

import { get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { go, href } from "../../lib/router.js";
import { mayChange } from "../../lib/session.js";
import { action, confirmed } from "../../parts/actions.js";
import { isActive } from "../../parts/lists.js";
import { notice } from "../../parts/notices.js";
import {
  hindrance,
  runControls,
  runName,
  runOrigin,
  runProgress,
  statusPill,
} from "../../parts/run_status.js";
import { DATASET_TABS, shareButton, tabbedPage } from "../dataset/tabs.js";
import { framesTab, latestFrames } from "./frames.js";

const TABS = DATASET_TABS.toSpliced(1, 0, ["frames", "Frames", framesTab]);

async function load(path) {
  const run = await get(path);
  return { run, dataset: await get(`/datasets/${run.dataset_id}`) };
}

export const runPage = (place, id, tab) =>
  tabbedPage(place, "runs", id, tab, { tabs: TABS, load, header, above: latestFrames });

function header({ run, dataset }, changed) {
  async function remove() {
    const latest = await get(`/datasets/${dataset.id}`);
    const loss =
      latest.created_by === run.id
        ? "The dataset that it made is deleted too, unless that holds reviews or others' work. " +
          "This cannot be undone."
        : "Its dataset stays, with all its frames.";
    if (!(await confirmed(`Delete this run of ${runName(run)}?`, loss, "Delete the run"))) return;
    await send("DELETE", `/runs/${run.id}`);
    go("runs");
  }

  const title = h(
    "a",
    { href: href(`datasets/${dataset.id}`), title: "Its dataset" },
    runName(run),
  );
  return h(
    "div.stack.tight",
    h(
      "div.run-head",
      h("div", h("div.row", h("h1", title), statusPill(run)), h("p.small.muted", runOrigin(run))),
      runProgress(run),
      h(
        "div.row",
        runControls(run, changed),
        h("a.button", { href: href("runs/new", { like: run.id }) }, "Reuse spec"),
        shareButton(dataset, changed),
        mayChange(run) && !isActive(run) && action("Delete", remove, "quiet"),
      ),
    ),
    hindrance(run),
    run.warnings.map((warning) => notice("warn", warning)),
    dataset.runs.length > 1 &&
      h(
        "p.small.muted",
        `${dataset.runs.length} runs wrote to this dataset. The tabs and Share apply to all of it.`,
      ),
  );
}
