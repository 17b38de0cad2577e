// One dataset, whichever runs or merge made it.

import { get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { go, href } from "../../lib/router.js";
import { mayChange } from "../../lib/session.js";
import { action, confirmed } from "../../parts/actions.js";
import { headline, reportLink } from "../../parts/figures.js";
import { isActive } from "../../parts/lists.js";
import { empty, notice } from "../../parts/notices.js";
import { taskProgress } from "../../parts/tasks.js";
import { datasetFacts, datasetState } from "./list.js";
import { DATASET_TABS, lossOf, shareButton, tabbedPage } from "./tabs.js";

export function datasetPage(place, id, tab) {
  async function load(path) {
    try {
      const dataset = await get(path);
      const writer = dataset.runs.find(isActive);
      return { dataset, run: writer ? await get(`/runs/${writer.id}`) : { status: "succeeded" } };
    } catch (error) {
      if (error.status !== 404) throw error;
      return { dataset: null, leaderboard: await get(`${path}/leaderboard`) };
    }
  }
  return tabbedPage(place, "datasets", id, tab, { tabs: DATASET_TABS, load, header });
}

function header({ dataset, run, leaderboard }, changed) {
  if (!dataset) {
    const link = reportLink(
      `/reports/leaderboards/${leaderboard.dataset_id}`,
      "Open its leaderboard",
    );
    return empty(`${leaderboard.dataset} was deleted`, "Its finished evaluations remain.", link);
  }
  const path = `/datasets/${dataset.id}`;

  async function remove() {
    const loss = dataset.task ? "What was built of it is removed." : lossOf(await get(path));
    if (!(await confirmed(`Delete ${dataset.name}?`, loss, "Delete the dataset"))) return;
    await send("DELETE", path);
    go("datasets");
  }

  const leaked = dataset.leaked_images;
  return h(
    "div.stack.tight",
    headline(
      h("div.row", h("h1", dataset.name), datasetState(dataset)),
      datasetFacts(dataset),
      run.id && h("a.button", { href: href(`runs/${run.id}`) }, "Follow the run"),
      !dataset.task && shareButton(dataset, changed),
      mayChange(dataset) && !run.id && action("Delete", remove, "quiet"),
    ),
    taskProgress(dataset.task),
    dataset.problem && notice("bad", dataset.problem),
    leaked > 0 &&
      notice(
        "muted",
        `Left out of \`train\`: ${count(leaked, "picture")} the same or nearly the same as one in \`test\`.`,
      ),
  );
}
