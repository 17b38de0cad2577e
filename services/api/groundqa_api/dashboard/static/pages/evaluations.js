import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { go, href, setTitle } from "../lib/router.js";
import { action, openDialog } from "../parts/actions.js";
import { evaluationList, startEvaluation } from "../parts/evaluations.js";
import { heading } from "../parts/figures.js";
import { field, form, select } from "../parts/forms.js";
import { isActive } from "../parts/lists.js";
import { empty } from "../parts/notices.js";
import { runName } from "../parts/run_status.js";

const RECENT_RUNS = 200;

export function evaluationsPage({ signal }) {
  setTitle("Evaluations");
  const nothing = () =>
    empty(
      "No evaluations yet",
      "Score a model on a dataset to get its accuracy by family, with intervals.",
    );
  return h(
    "div.stack",
    heading(
      "Evaluations",
      "Follow a dataset's name to its leaderboard.",
      action("New evaluation", chooseRun, "primary"),
    ),
    evaluationList(signal, { nothing }),
  );
}

async function chooseRun() {
  const { items } = await get("/runs", { limit: RECENT_RUNS });
  const choices = items
    .filter((run) => !isActive(run) && run.frames.done)
    .map((run) => [run.id, `${runName(run)} (${run.owner}, ${ago(run.created_at)})`]);

  async function submit({ elements: { run } }) {
    dialog.close();
    await startEvaluation(run.value, () => go(`runs/${run.value}/evals`));
  }

  const dialog = openDialog(
    "Choose a dataset",
    choices.length
      ? form(
          submit,
          field("Dataset", select("run", choices)),
          h("div.row", h("button.primary", "Continue")),
        )
      : h(
          "p",
          "There is none yet. ",
          h("a", { href: href("runs/new") }, "Start a run"),
          " to make one.",
        ),
  );
}
