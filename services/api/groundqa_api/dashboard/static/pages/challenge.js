import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { setTitle } from "../lib/router.js";
import { deleteButton } from "../parts/actions.js";
import { bar, heading, headline, reportLink, separated, when } from "../parts/figures.js";
import { field, input } from "../parts/forms.js";
import { rowList } from "../parts/lists.js";
import { empty, notice } from "../parts/notices.js";
import { uploadDialog } from "../parts/uploads.js";

const PATH = "/challenge/scores";

export function challengePage({ signal }) {
  setTitle("Challenge");

  function row({
    id,
    name,
    points,
    max_points: most,
    unanswered,
    truth_questions: questions,
    created_at,
    report_url,
    warnings,
  }) {
    const score = `${number(points)} of ${count(most, "point")}`;
    const facts = separated(
      count(questions, "question"),
      unanswered && `${number(unanswered)} unanswered`,
      when(created_at),
    );
    return h(
      "li.stack.tight",
      { "data-key": id },
      headline(
        h("div.title", reportLink(report_url, name)),
        facts,
        h("strong", score),
        deleteButton(name, `${PATH}/${id}`, list.refresh),
      ),
      bar([[points, "good"]], most, score),
      warnings.map((warning) => notice("warn", warning)),
    );
  }

  const nothing = () =>
    empty(
      "No scores yet",
      "Bring a run's predictions, and ground truth from `groundqa challenge gt`.",
    );
  const list = rowList(signal, PATH, { row, nothing });
  const add = h("button.primary", { onclick: () => scoreDialog(list.refresh) }, "Score a run");
  return h(
    "div.stack",
    heading("Challenge", "Runs of the CMU VLA Challenge, scored against ground truth.", add),
    list,
  );
}

/** The predictions are files, or those of `log`, which is already uploaded. */
export const scoreDialog = (done, log) =>
  uploadDialog({
    title: log ? `Score ${log.name}` : "Score a challenge run",
    fields: [
      field("Ground truth", input("gt", { type: "file" }), "From `groundqa challenge gt`."),
      log
        ? input("tick_log", { type: "hidden", value: log.id })
        : field(
            "Predictions",
            input("pred", { type: "file", multiple: true }),
            "`predictions.jsonl` files, or zipped logs.",
          ),
      field("Name", input("name", { placeholder: "from the predictions" })),
    ],
    required: log ? ["gt"] : ["pred", "gt"],
    verb: "Score",
    request: (values) => [PATH, values],
    done,
  });
