// The dataset, its exports, and what made it.

import { get, request, url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { live } from "../../lib/live.js";
import { action } from "../../parts/actions.js";
import { splitChoices } from "../../parts/evaluations.js";
import { field, select } from "../../parts/forms.js";
import { isActive } from "../../parts/lists.js";
import { notice } from "../../parts/notices.js";
import { runName } from "../../parts/run_status.js";

const FORMATS = [
  ["hf", "Hugging Face imagefolder"],
  ["inspect", "Inspect"],
  ["vlmevalkit", "VLMEvalKit"],
  ["llava", "LLaVA"],
];
const KEEP_BLOB_MS = 60_000;

export function downloadsTab(view) {
  const chosen = { format: "hf", split: "" };
  const choice = (label, name, choices) =>
    field(
      label,
      select(name, choices, chosen[name], ({ target }) => (chosen[name] = target.value)),
    );

  // Fetched rather than linked, so that a refusal is shown here and not as a broken download.
  async function download() {
    const zip = await (await request("GET", url(`${view.path}/export`, chosen))).blob();
    const name = [runName(view.run), chosen.split, chosen.format].filter(Boolean).join("-");
    const link = h("a", { href: URL.createObjectURL(zip), download: `${name}.zip` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), KEEP_BLOB_MS);
  }

  const files = (splits) => [
    h(
      "section.card.stack",
      h("h2", "The dataset"),
      h(
        "p.muted",
        "Images, cases, private labels, splits, reviews, and the evidence for every answer.",
      ),
      h(
        "div.row",
        h(
          "a.button.primary",
          { href: `${view.path}/dataset`, download: `${runName(view.run)}.zip` },
          "Download the zip",
        ),
      ),
    ),
    h(
      "section.card.stack",
      h("h2", "An export"),
      h(
        "div.fields.wide",
        choice("Format", "format", FORMATS),
        choice("Split", "split", splitChoices(splits)),
      ),
      h("div.row", action("Export", download)),
    ),
  ];

  function render({ splits }) {
    const { run } = view;
    const why = isActive(run)
      ? "Downloads open when the run ends."
      : "This run wrote no dataset. Retry it.";
    return h(
      "div.halves",
      h("div.stack", run.summary ? files(splits) : notice("accent", why)),
      provenance(run),
    );
  }

  return view.follow(
    live(view.signal, { load: () => get(`${view.path}/overview`), render, every: () => null }),
  );
}

function provenance({ id, output, models, spec }) {
  const facts = Object.entries({ run: id, folder: output, ...models });
  const lines = Object.entries(spec)
    .filter(([, value]) => value !== null)
    .map(([key, value]) => `  "${key}": ${JSON.stringify(value)}`);
  return h(
    "section.card.stack",
    h("h2", "What made it"),
    h(
      "dl.facts.small",
      facts.map(([name, value]) => [h("dt.muted", name), h("dd", value)]),
    ),
    h("pre", `{\n${lines.join(",\n")}\n}`),
  );
}
