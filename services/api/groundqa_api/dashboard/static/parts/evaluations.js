// Starting evaluations and following them.

import { get, send } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { number, percent, words } from "../lib/format.js";
import { href } from "../lib/router.js";
import { action, deleteButton, openDialog } from "./actions.js";
import { headline, progress, reportLink, separated, when } from "./figures.js";
import { checkbox, field, form, input, numberIn, select } from "./forms.js";
import { isActive, pagedList } from "./lists.js";
import { destination, failure, loading, notice, toast } from "./notices.js";
import { hindrance, statusPill } from "./run_status.js";

export const skillText = (skill) => (+skill.toFixed(2)).toFixed(2).replace("-", "−");

export const skillInterval = (ends) => (ends ? ends.map(skillText).join(" to ") : "no interval");

export const findingPills = (findings) =>
  findings.map(({ kind, text }) => h("span.pill.warn", { title: text }, words(kind)));

export const splitChoices = ({ splits, empty_splits: empty }) => [
  ["", "All cases"],
  ...splits.filter((name) => !empty.includes(name)),
];

export const NO_MODELS =
  "No model is listed on this server. Its operator adds them to `models.toml` in `GROUNDQA_HOME`.";
export const POINT_FORMATS = [
  ["", "As the operator declared, or pixels"],
  ["pixels", "x, y in pixels"],
  ["unit", "x, y from 0 to 1"],
  ["percent", "x, y from 0 to 100"],
  ["thousand", "x, y from 0 to 1000"],
  ["thousand-yx", "y, x from 0 to 1000"],
];
const STORED_REPLIES = [
  ["", "Resume if unfinished, or else ask again"],
  ["reuse", "Reuse its replies: the model is unchanged"],
  ["fresh", "Ask every case again, even if unfinished"],
];
const UNANSWERED = ["unparsed", "truncated", "errored", "missing"];

export async function startEvaluation(runId, started) {
  const content = h("div", loading());
  const dialog = openDialog("Evaluate a model", content);

  async function submit({ elements }) {
    const { model, split, blind, circular, prompt, points, stored } = elements;
    await send("POST", "/evals", {
      run_id: runId,
      model: model.value,
      split: split.value || null,
      blind: blind.checked,
      circular: circular.checked,
      max_tokens: numberIn(elements.max_tokens),
      prompt: prompt.value.trim() || null,
      points: points.value || null,
      max_pixels: numberIn(elements.max_pixels),
      generated_labels: elements.generated_labels.checked,
      fresh: stored.value === "fresh",
      reuse: stored.value === "reuse",
    }).catch((error) => {
      if (!dialog.open) toast("bad", `The evaluation was not started: ${error.message}`);
      throw error;
    });
    dialog.close();
    started();
  }

  try {
    const [models, overview] = await Promise.all([
      get("/evals/models", { limit: 1000 }),
      get(`/runs/${runId}/overview`),
    ]);
    if (!models.total) return content.replaceChildren(notice("warn", NO_MODELS));
    const names = models.items.map(({ name }) => name);
    const sent = h("div", { role: "status" });
    content.replaceChildren(
      form(
        submit,
        field("Model", select("model", names)),
        h(
          "div.fields.wide",
          field("Split", select("split", splitChoices(overview))),
          field(
            "Tokens for a reply",
            input("max_tokens", { inputmode: "numeric", placeholder: "default" }),
          ),
        ),
        checkbox("blind", "Blind: withhold the images, to see what the text gives away"),
        checkbox("circular", "Circular: ask in every rotation of the choices"),
        h("details", h("summary", "More options"), moreOptions()),
        sent,
        h("div.row", h("button.primary", "Start the evaluation")),
      ),
    );
    content.onchange = () => {
      const { model, blind } = content.querySelector("form").elements;
      const { name, picture_host: host } = models.items[model.selectedIndex];
      patch(sent, !blind.checked && destination(name, host));
    };
    content.onchange();
  } catch (error) {
    content.replaceChildren(failure(error));
  }
}

const moreOptions = () =>
  h(
    "div.stack",
    field(
      "Prompt",
      h("textarea", { name: "prompt", rows: 3, spellcheck: "false" }),
      "Your own wording around `{question}`, `{choices}` and `{instruction}`.",
    ),
    field("How the model writes a point", select("points", POINT_FORMATS)),
    field(
      "Shrink images to this many pixels",
      input("max_pixels", { inputmode: "numeric", placeholder: "as the operator declared" }),
    ),
    checkbox("generated_labels", "Score against the labels as generated, without corrections"),
    field("If it was evaluated before", select("stored", STORED_REPLIES)),
  );

/** All of the user's, or one run's. `onEnd` is called when the set of finished ones changes. */
export function evaluationList(signal, { runId, onEnd, nothing }) {
  let finished;

  function render(items) {
    const now = items.map((one) => one.finished_at ?? "").join("");
    if (finished !== undefined && finished !== now) onEnd?.();
    finished = now;
    if (!items.length) return nothing?.();
    return [
      runId && h("h2", "Evaluations"),
      h(
        "ul.card.rows",
        items.map((one) => row(one, !runId, list.refresh)),
      ),
    ];
  }

  const list = pagedList(signal, "/evals", { filters: () => ({ run_id: runId }), render });
  return list;
}

function row(one, withDataset, changed) {
  const dataset =
    withDataset && h("a", { href: href(`datasets/${one.dataset_id}/evals`) }, one.dataset);
  const how = [one.split && `split ${one.split}`, one.blind && "blind", one.circular && "circular"];
  return h(
    "li.stack.tight",
    { "data-key": one.id },
    headline(
      h("div.row", h("span.title", one.model), statusPill(one)),
      separated(dataset, ...how, one.owner, when(one.created_at), reuse(one)),
      one.summary && score(one.summary),
      one.report && reportLink(one.report),
      controls(one, changed),
    ),
    isActive(one) && progress(one.cases.done, one.cases.total, "case", one.time_left_s),
    hindrance(one) ?? (one.summary?.first_error && notice("warn", one.summary.first_error)),
    one.warnings.map((warning) => notice("warn", warning)),
    one.summary?.findings?.map(({ text }) => h("p.small.finding", text)),
  );
}

const reuse = ({ summary }) =>
  summary?.oldest_reused_at && [
    `stored replies reused: ${number(summary.reused)}, the oldest from `,
    when(summary.oldest_reused_at),
  ];

function score(summary) {
  const { spatial_skill: skill = null, total, errored, missing } = summary;
  const lost = UNANSWERED.map((kind) => summary[kind] && `${number(summary[kind])} ${kind}`);
  if (errored + missing === total) return h("div.score.muted", "No reply, so no score");
  const accuracy = `accuracy ${percent(summary.accuracy)}`;
  const doubt =
    (summary.incomplete && "Incomplete") ||
    (summary.too_many_images > 0 && "Scored on some cases only") ||
    (summary.point_misfit && "Points look misread");
  if (doubt) {
    const rest = h("div.small.muted", separated(accuracy, ...lost));
    return h("div.score", h("span.pill.warn", doubt), rest);
  }
  const recognition = summary.by_ability?.recognition?.skill ?? null;
  const beside = [
    skill !== null && skillInterval(summary.spatial_skill_interval),
    recognition !== null && `recognition ${skillText(recognition)}`,
  ];
  return h(
    "div.score",
    skill === null ? "No spatial skill measured" : h("strong", `Spatial skill ${skillText(skill)}`),
    h("div.small.muted", separated(...beside, accuracy, ...lost)),
  );
}

function controls(one, changed) {
  const path = `/evals/${one.id}`;
  const post = (verb) => () => send("POST", `${path}/${verb}`).then(changed);
  if (one.ending_as) return null;
  if (isActive(one)) return action("Cancel", post("cancel"));
  const loss = "Its replies go too, unless another evaluation uses them.";
  const remove = deleteButton(`this evaluation of ${one.model}`, path, changed, loss);
  const isIncomplete = one.status !== "succeeded" || one.summary.errored + one.summary.missing > 0;
  return [isIncomplete && !one.task && action("Retry", post("retry")), remove];
}
