import { get, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { live } from "../lib/live.js";
import { go, href, setTitle } from "../lib/router.js";
import { action, deleteButton, openDialog } from "../parts/actions.js";
import { heading, headline, reportLink, separated, when } from "../parts/figures.js";
import { field, form, input, select } from "../parts/forms.js";
import { rowList } from "../parts/lists.js";
import { empty, notice } from "../parts/notices.js";
import { uploadDialog } from "../parts/uploads.js";
import { scoreDialog } from "./challenge.js";
import { replayList, startReplay } from "./replays.js";

const facts = (log) =>
  separated(
    count(log.question_count, "question"),
    count(log.tick_count, "tick"),
    bytes(log.size_bytes),
    when(log.created_at),
    log.judged_by && `judged by the map of ${log.judged_by}`,
  );

const warnings = (log) => log.warnings.map((warning) => notice("warn", warning));

export function tickLogsPage({ signal }) {
  setTitle("Tick logs");
  const row = (log) =>
    h(
      "li.stack.tight",
      { "data-key": log.id },
      h(
        "div.spread.nowrap",
        h(
          "div",
          h("a.title", { href: href(`logs/${log.id}`) }, log.name),
          h("p.small.muted", facts(log)),
        ),
        deleteButton(log.name, `/tick-logs/${log.id}`, list.refresh),
      ),
      warnings(log),
    );
  const nothing = () =>
    empty(
      "No tick logs yet",
      "Zip the folder that `VLMLogger` wrote on the robot, and upload it to replay each question.",
    );
  const list = rowList(signal, "/tick-logs", { row, nothing });
  const add = h("button.primary", { onclick: uploadLog }, "Upload a log");
  return h(
    "div.stack",
    heading("Tick logs", "What a robot's model saw and answered, tick by tick.", add),
    list,
  );
}

const uploadLog = () =>
  uploadDialog({
    title: "Upload a tick log",
    fields: [
      field(
        "Zipped log",
        input("log", { type: "file", accept: ".zip" }),
        "A question, a session, or a folder of sessions.",
      ),
      field(
        "Ground truth",
        input("gt", { type: "file" }),
        "Optional: challenge truth, or a map's `object_list.doubts.json`. Each answer is then judged.",
      ),
      field("Name", input("name", { placeholder: "from the log" })),
    ],
    required: ["log"],
    verb: "Upload",
    request: (values) => ["/tick-logs", values],
    done: (log) => go(`logs/${log.id}`),
  });

export function tickLogPage({ signal }, id) {
  let replays;

  function render(log) {
    setTitle(log.name);
    replays ??= replayList(signal, log);
    const judge = action("Judge by a map", () => judgeByMap(log, page.refresh));
    const replay = action("Replay with another model", () => startReplay(log, replays.refresh));
    const score = h(
      "button",
      { onclick: () => scoreDialog(() => go("challenge"), log) },
      "Score as a challenge run",
    );
    return h(
      "div.stack",
      heading(log.name, facts(log), judge, replay, score),
      warnings(log),
      h("ul.card.rows", log.questions.map(question)),
      replays,
    );
  }
  const page = live(signal, { load: () => get(`/tick-logs/${id}`), render, every: () => null });
  return page;
}

const HOW_TO_MAP = "Make one under New run, with this log's zip as the recording.";

async function judgeByMap(log, judged) {
  const { items } = await get("/datasets", { limit: 1000 });
  const choices = items.filter((one) => one.status === "ready").map((one) => [one.id, one.name]);
  if (!choices.length)
    return openDialog("Judge by a map", notice("warn", `You have no dataset. ${HOW_TO_MAP}`));

  async function submit({ elements }) {
    await send("POST", `/tick-logs/${log.id}/verdicts`, { dataset_id: elements.dataset_id.value });
    dialog.close();
    judged();
  }

  const hint = `A dataset of the same place, in the robot's map frame. ${HOW_TO_MAP}`;
  const dialog = openDialog(
    "Judge by a map",
    form(
      submit,
      field("Dataset", select("dataset_id", choices), hint),
      h("div.row", h("button.primary", "Judge")),
    ),
  );
}

function question({
  question: text,
  session,
  tick_count: ticks,
  answer,
  other_submission: otherSubmission,
  verdict,
  marked_ticks: marked,
  notes,
  report_url,
  map_url,
}) {
  const faults = ["error", "loop", "stale"].map(
    (kind) => marked[kind] && count(marked[kind], `${kind} tick`),
  );
  return h(
    "li.stack.tight",
    headline(
      h("div.title", reportLink(report_url, text)),
      separated(session, count(ticks, "tick"), ...faults),
      answer === null ? h("span.muted", "No answer") : h("span.answer", answer),
      verdict && h("span.pill", { class: verdict.tone }, verdict.label),
    ),
    verdict && h("p.small.muted", verdict.detail),
    map_url && h("img.judged-map", { src: map_url, alt: "The answer over the map", loading: "lazy" }),
    otherSubmission && notice("warn", `${otherSubmission}.`),
    notes.map((note) => notice("warn", note)),
  );
}
