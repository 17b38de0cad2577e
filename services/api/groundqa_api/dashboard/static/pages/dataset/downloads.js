// The dataset, its exports, and what made it.

import { get, request, url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { href } from "../../lib/router.js";
import { action } from "../../parts/actions.js";
import { POINT_FORMATS, splitChoices } from "../../parts/evaluations.js";
import { pill, separated, when } from "../../parts/figures.js";
import { field, input, select } from "../../parts/forms.js";
import { notice } from "../../parts/notices.js";
import { sum, unreadReviews } from "./overview.js";

const FORMATS = [
  ["hf", "Hugging Face, and lmms-eval"],
  ["inspect", "Inspect"],
  ["vlmevalkit", "VLMEvalKit"],
  ["llava", "LLaVA"],
];
const LABELS = [
  ["", "With reviewers' corrections"],
  ["true", "As generated"],
];
const REPLIES = [
  ["", "The answer alone"],
  ["true", "Worked: the boxes, the measurement, the answer"],
];

export function downloadsTab(view) {
  const chosen = { format: "hf", split: "", generated_labels: "", license: "", points: "pixels" };
  const isForTraining = () => ["hf", "llava"].includes(chosen.format);
  const choose = ({ target }) => {
    chosen[target.name] = target.value;
    if (!isForTraining()) delete chosen.worked_answers;
    tab.refresh();
  };
  const choice = (label, name, choices) =>
    field(label, select(name, choices, chosen[name], choose));

  /** It is tried first, so that a refusal shows here. The browser then saves it as it comes. */
  async function exported() {
    const [address, trial] = [url(`${view.path}/export`, chosen), new AbortController()];
    await request("GET", address, { signal: trial.signal });
    trial.abort();
    h("a", { href: address, download: "" }).click(); // the server names it
  }

  function files({ kinds, reviews, reviews_problem: damage, ...splits }) {
    const measured = sum(kinds.filter(({ outcome }) => ["number", "point"].includes(outcome)));
    const zip = { href: `${view.path}/dataset`, download: "" };
    const licence = input("license", {
      value: chosen.license,
      placeholder: "cc-by-4.0",
      oninput: ({ target }) => (chosen.license = target.value),
    });
    return [
      h(
        "section.card.stack",
        h("h2", "The dataset"),
        h("p.muted", "Images, cases, private labels, splits, reviews and the evidence."),
        h("div.row", h("a.button.primary", zip, "Download the zip")),
      ),
      h(
        "section.card.stack",
        h("h2", "An export"),
        unreadReviews(damage),
        h(
          "div.fields.wide",
          choice("Format", "format", FORMATS),
          choice("Split", "split", splitChoices(splits)),
          (damage || Object.keys(reviews).some((state) => state !== "unreviewed")) &&
            choice("Labels", "generated_labels", LABELS),
          chosen.format !== "vlmevalkit" &&
            (chosen.worked_answers || kinds.some(({ outcome }) => outcome === "point")) &&
            choice("Points", "points", POINT_FORMATS.slice(1)),
          isForTraining() && choice("Training replies", "worked_answers", REPLIES),
          chosen.format === "hf" && field("Licence", licence, "For the dataset card."),
        ),
        chosen.format === "vlmevalkit" &&
          measured > 0 &&
          notice(
            "warn",
            `This format holds only choices. The dataset has ${count(measured, "case")} with a number or a point, which will be left out.`,
          ),
        h("div.row", action("Export", exported)),
      ),
    ];
  }

  function render(overview) {
    const why = {
      writing: "Downloads open when the run ends.",
      unwritten: "No run has written this dataset's cases. Retry its run.",
    }[view.dataset.status];
    return h(
      "div.halves",
      h("div.stack", why ? notice("accent", why) : files(overview)),
      provenance(view),
    );
  }

  const load = () => get(`${view.path}/overview`);
  const tab = live(view.signal, { load, render, every: () => null });
  return view.follow(tab);
}

function provenance({ dataset: { output, sources, runs }, run: { spec } }) {
  const facts = (entries) =>
    h(
      "dl.facts.small",
      Object.entries(entries).map(
        ([name, value]) => value && [h("dt.muted", name), h("dd", value)],
      ),
    );
  const source = ({ name, split, recording, models }) => [
    sources.length > 1 && h("h3", name),
    facts({ recording: recording ?? "none: it was made by other means", split, ...models }),
  ];
  const run = ({ id, status, created_at: created }) =>
    h(
      "li",
      separated(h("a", { href: href(`runs/${id}`) }, `Run ${id}`), when(created), pill(status)),
    );
  const lines = Object.entries(spec ?? {})
    .filter(([, value]) => value !== null)
    .map(([key, value]) => `  "${key}": ${JSON.stringify(value)}`);
  return h(
    "section.card.stack",
    h("h2", "What made it"),
    sources.map(source),
    facts({ folder: output }),
    runs.length > 0 && h("ul.stack.tight.small", runs.map(run)),
    spec && h("pre", `{\n${lines.join(",\n")}\n}`),
  );
}
