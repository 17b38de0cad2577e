import { h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { go, href, setTitle } from "../lib/router.js";
import { action, openDialog } from "../parts/actions.js";
import { evaluationList, startEvaluation } from "../parts/evaluations.js";
import { heading } from "../parts/figures.js";
import { field, form, select } from "../parts/forms.js";
import { empty } from "../parts/notices.js";
import { readyDatasets } from "./dataset/list.js";

export function evaluationsPage({ signal }) {
  setTitle("Evaluations");
  const nothing = () =>
    empty(
      "No evaluations yet",
      "Score a model on a dataset to see how much it gets from the images.",
    );
  return h(
    "div.stack",
    heading(
      "Evaluations",
      "Follow a dataset's name to its leaderboard.",
      action("New evaluation", chooseDataset, "primary"),
    ),
    evaluationList(signal, { nothing }),
  );
}

async function chooseDataset() {
  const ready = await readyDatasets();
  const choices = ready.map((one) => [one.id, `${one.name} (${one.owner}, ${ago(one.created_at)})`]);

  async function submit({ elements: { dataset } }) {
    dialog.close();
    await startEvaluation(dataset.value, () => go(`datasets/${dataset.value}/evals`));
  }

  const dialog = openDialog(
    "Choose a dataset",
    choices.length
      ? form(
          submit,
          field("Dataset", select("dataset", choices)),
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
