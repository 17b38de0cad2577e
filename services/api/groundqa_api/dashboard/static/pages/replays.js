// Replaying a tick log with another model, and following its replays.

import { get, send } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { action, deleteButton, openDialog } from "../parts/actions.js";
import { NO_MODELS } from "../parts/evaluations.js";
import { headline, progress, reportLink, separated, when } from "../parts/figures.js";
import { field, form, select } from "../parts/forms.js";
import { isActive, pagedList } from "../parts/lists.js";
import { destination, notice } from "../parts/notices.js";
import { hindrance, statusPill } from "../parts/run_status.js";

const OPEN_LOOP = "The robot's path stays the logged one: the other model does not steer.";

export async function startReplay(log, started) {
  const { items: models } = await get("/evals/models", { limit: 1000 });
  const served = models.filter((model) => model.picture_host);
  if (!served.length) return openDialog("Replay with another model", notice("warn", NO_MODELS));

  async function submit({ elements }) {
    await send("POST", `/tick-logs/${log.id}/replays`, { model: elements.model.value });
    dialog.close();
    started();
  }

  const names = served.map(({ name }) => name);
  const [choice, sent] = [select("model", names), h("div", { role: "status" })];
  const dialog = openDialog(
    "Replay with another model",
    form(
      submit,
      h("p", `The prompts and images of ${count(log.tick_count, "tick")} are sent. ${OPEN_LOOP}`),
      field("Model", choice),
      sent,
      h("div.row", h("button.primary", "Start the replay")),
    ),
  );
  choice.onchange = () => {
    const { name, picture_host: host } = served[choice.selectedIndex];
    patch(sent, destination(name, host));
  };
  choice.onchange();
}

/** Shows nothing for a log that has none. */
export function replayList(signal, log) {
  const render = (items) =>
    items.length > 0 && [
      h("div", h("h2", "Replays"), h("p.muted", OPEN_LOOP)),
      h(
        "ul.card.rows",
        items.map((one) => row(one, log, list.refresh)),
      ),
    ];
  const list = pagedList(signal, `/tick-logs/${log.id}/replays`, { render });
  return list;
}

function row(one, log, changed) {
  const { summary } = one;
  const compared = summary && one.done - summary.errored;
  return h(
    "li.stack.tight",
    { "data-key": one.id },
    headline(
      h("div.row", h("span.title", one.model), statusPill(one)),
      separated(when(one.created_at), ...(summary ? facts(summary) : [])),
      summary && h("strong", `Differs on ${number(summary.changed)} of ${count(compared, "tick")}`),
      controls(one, changed),
    ),
    isActive(one) && progress(one.done, one.ticks, "tick", one.time_left_s),
    hindrance(one) ?? (summary?.first_error && notice("warn", summary.first_error)),
    summary?.changed_by_question.map((differing, at) =>
      h(
        "p.small",
        reportLink(one.reports[at], `Compare: ${log.questions[at].question}`),
        h("span.muted", ` · ${number(differing)} of ${count(log.questions[at].tick_count, "tick")}`),
      ),
    ),
  );
}

const facts = ({ errored, missing, median_ms: ms, logged_median_ms: loggedMs }) => [
  ms !== null && `median ${number(Math.round(ms))} ms`,
  ms !== null && loggedMs !== null && `${number(Math.round(loggedMs))} ms logged`,
  errored && `${number(errored)} failed`,
  missing && `${number(missing)} not asked`,
];

function controls(one, changed) {
  const path = `/tick-logs/${one.log_id}/replays/${one.id}`;
  const post = (verb) => () => send("POST", `${path}/${verb}`).then(changed);
  if (one.ending_as) return null;
  if (isActive(one)) return action("Cancel", post("cancel"));
  const loss = "Its replies go too, unless another replay uses them.";
  const isIncomplete = one.status !== "succeeded" || one.summary.errored + one.summary.missing > 0;
  return [
    isIncomplete && action("Retry", post("retry")),
    deleteButton(`this replay with ${one.model}`, path, changed, loss),
  ];
}
