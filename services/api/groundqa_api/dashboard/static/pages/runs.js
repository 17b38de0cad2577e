import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { amend, href, setTitle } from "../lib/router.js";
import { heading } from "../parts/figures.js";
import { select } from "../parts/forms.js";
import { rowList } from "../parts/lists.js";
import { empty } from "../parts/notices.js";
import {
  hindrance,
  runControls,
  runName,
  runOrigin,
  runProgress,
  statusPill,
} from "../parts/run_status.js";
import { clusterPanel } from "./cluster.js";

const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];

export function runsPage({ query, signal }) {
  setTitle("Runs");
  const choices = [["", "Any status"], ...STATUSES.map((status) => [status, words(status)])];
  const filter = select("status", choices, query.status, () => {
    amend({ status: filter.value });
    list.turnTo(0);
  });
  filter.setAttribute("aria-label", "Status");
  const newRun = (label) => h("a.button.primary", { href: href("runs/new") }, label);

  const nothing = () =>
    filter.value
      ? empty(`No ${filter.value} runs`, "Choose another status to see the rest.")
      : empty(
          "No runs yet",
          "A run turns a recording into questions whose answers are measured from its LiDAR.",
          newRun("Start the first one"),
        );

  const row = (run) =>
    h(
      "li.stack.tight",
      { "data-key": run.id },
      h(
        "div.spread.nowrap",
        h(
          "div",
          h(
            "div.row",
            h("a.title", { href: href(`runs/${run.id}`) }, runName(run)),
            statusPill(run),
          ),
          h("p.small.muted", runOrigin(run)),
        ),
        runControls(run, list.refresh),
      ),
      runProgress(run),
      hindrance(run),
    );

  const list = rowList(signal, "/runs", { row, nothing, filters: () => ({ status: filter.value }) });
  return h(
    "div.stack",
    heading("Runs", "Yours, and those shared with the lab.", filter, newRun("New run")),
    h("div.with-aside", list, h("aside", { "aria-label": "Cluster" }, clusterPanel(signal))),
  );
}
