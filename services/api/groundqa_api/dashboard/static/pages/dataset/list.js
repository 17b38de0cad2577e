// The datasets that the user may see, and the two ways to make one without a run.

import { get, send, url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { BUSY_MS, IDLE_MS } from "../../lib/live.js";
import { go, href, setTitle } from "../../lib/router.js";
import { action, openDialog } from "../../parts/actions.js";
import { heading, separated, when } from "../../parts/figures.js";
import { field, fieldError, form, input, select } from "../../parts/forms.js";
import { rowList } from "../../parts/lists.js";
import { empty, toast } from "../../parts/notices.js";
import { taskProgress } from "../../parts/tasks.js";
import { announce, uploadDialog } from "../../parts/uploads.js";

const MAX_LISTED = 1000;
const ROLES = [
  ["", "Leave out"],
  ["train", "Include"],
  ["test", "Include as the test set"],
];

export function datasetsPage({ signal }) {
  setTitle("Datasets");
  const row = (dataset) =>
    h(
      "li",
      { "data-key": dataset.id },
      h(
        "div.row",
        h("a.title", { href: href(`datasets/${dataset.id}`) }, dataset.name),
        datasetState(dataset),
      ),
      h("p.small.muted", datasetFacts(dataset)),
      taskProgress(dataset.task),
    );
  const nothing = () =>
    empty(
      "No datasets yet",
      "A run makes one from a recording. You can also upload one that was made elsewhere.",
      h("a.button.primary", { href: href("runs/new") }, "Start a run"),
    );
  return h(
    "div.stack",
    heading(
      "Datasets",
      "Yours, and those shared with the lab.",
      h("button", { onclick: uploadDataset }, "Upload a dataset"),
      action("Merge datasets", mergeDatasets, "primary"),
    ),
    rowList(signal, "/datasets", {
      row,
      nothing,
      every: ({ items }) => (items.some(isChanging) ? BUSY_MS : IDLE_MS),
    }),
  );
}

export const isChanging = ({ status }) => status === "writing" || status === "building";

export const datasetState = ({ status, shared }) => [
  status === "building" && h("span.pill.accent", "Being built"),
  status === "failed" && h("span.pill.bad", "Failed"),
  status === "writing" && h("span.pill.accent", "Being written"),
  status === "unwritten" && h("span.pill.warn", "No cases yet"),
  shared && h("span.pill.good", "Shared"),
];

export function datasetFacts(dataset) {
  const { origin, sources, status, case_count: cases, frame_count: frames } = dataset;
  const made = {
    generated: sources[0]?.recording && `from ${sources[0].recording}`,
    merged: `merged from ${count(sources.length, "dataset")}`,
    other: "made by other means",
  }[origin];
  const size = status === "ready" && `${count(cases, "case")} on ${count(frames, "frame")}`;
  return separated(size, made, dataset.owner, when(dataset.created_at));
}

const aboutTheName = (error) =>
  error.field === "name" ? fieldError("name", error.message) : error;

/** Those that have cases and are not being written. */
export async function readyDatasets() {
  const { items } = await get("/datasets", { limit: MAX_LISTED });
  return items.filter(({ status, case_count: cases }) => status === "ready" && cases);
}

async function mergeDatasets() {
  const ready = await readyDatasets();

  async function submit({ elements }) {
    const having = (...roles) =>
      ready.map(({ id }) => id).filter((id) => roles.includes(elements[`role-${id}`].value));
    const request = {
      name: elements.name.value.trim(),
      datasets: having("train", "test"),
      test: having("test"),
    };
    if (!request.name) throw fieldError("name", "give the merged dataset a name");
    if (!request.datasets.length) throw new Error("choose the datasets to include");
    try {
      const merged = await send("POST", "/datasets", request);
      // The user may have moved on while the server worked.
      if (dialog.open) go(`datasets/${merged.id}`);
      else announce(merged);
    } catch (error) {
      if (!dialog.open) toast("bad", `${request.name} was not made: ${error.message}`);
      throw aboutTheName(error);
    }
  }

  const role = ({ id, name, owner, case_count: cases }) =>
    field(name, select(`role-${id}`, ROLES, ""), `${count(cases, "case")}, by ${owner}`);
  const dialog = openDialog(
    "Merge datasets",
    ready.length < 2
      ? h("p", "Merging needs two datasets that have cases and are not being written.")
      : form(
          submit,
          field("Name", input("name", { autofocus: true })),
          h(
            "p.small.muted",
            "If some are the test set, the others become the training set, " +
              "less any picture that is the same or nearly the same as one in the test set.",
          ),
          h("div.fields.wide", ready.map(role)),
          h("div.row", h("button.primary", "Merge")),
        ),
  );
}

const uploadDataset = () =>
  uploadDialog({
    title: "Upload a dataset",
    fields: [
      field(
        "Zipped folder",
        input("zip", { type: "file", accept: ".zip" }),
        "It must hold `cases.jsonl`, `labels.jsonl` and the images.",
      ),
      field("Name", input("name", { placeholder: "the zip's name" })),
    ],
    required: ["zip"],
    verb: "Upload",
    request(values) {
      const zip = values.get("zip");
      const name = values.get("name")?.trim() || zip.name.replace(/\.zip$/i, "");
      return [url("/datasets/upload", { name }), zip];
    },
    blame(error) {
      const placed = aboutTheName(error);
      return placed.errors?.length ? placed : fieldError("zip", error.message);
    },
    done: ({ id }) => go(`datasets/${id}`),
  });
