// Evaluating models on one dataset, and choosing among them.

import { get, url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { words } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { decimalNumber } from "../../lib/numbers.js";
import { amend, here } from "../../lib/router.js";
import { evaluationList, startEvaluation } from "../../parts/evaluations.js";
import { reportLink } from "../../parts/figures.js";
import { field, fieldError, form, input, numberIn } from "../../parts/forms.js";
import { isActive } from "../../parts/lists.js";
import { empty } from "../../parts/notices.js";
import { board } from "./board.js";

const SKILL =
  "Skill is the part of the score that needs the image: 0 for a model that ignores it, whatever " +
  "it answers, and 1 for a perfect one. Spatial skill leaves out recognition.";
const REQUIRABLE =
  "spatial direction distance size pointing navigation motion memory recognition".split(" ");

export function evaluationsTab(view) {
  const path = `/evals/leaderboards/${view.id}`;
  const compared = new Map(); // the keys of the two rows chosen on each board
  const start = (label) =>
    h("button.primary", { onclick: () => startEvaluation(view.id, list.refresh) }, label);
  const limitsCard = limitsForm(async (wanted) => {
    await get(path, wanted); // so that a refusal is shown beside its field
    amend(wanted);
    await leaderboard.refresh();
  });

  function render({ boards }) {
    limitsCard.hidden = !boards.length;
    if (!boards.length) {
      if (isActive(view.run))
        return empty("Nothing to rank yet", "Models can be evaluated once the run has ended.");
      return empty(
        "Nothing to rank yet",
        "Each model that you evaluate on this dataset is ranked here.",
        start("Evaluate a model"),
      );
    }
    const page = reportLink(url(`/reports/leaderboards/${view.id}`, limits()), "As one page");
    return h(
      "div.stack",
      h("div.spread", h("h2", "Leaderboard"), h("div.row", page, start("Evaluate a model"))),
      h("p.muted", SKILL),
      boards.map((one) => {
        const key = `${one.fingerprint} ${one.circular}`;
        if (!compared.has(key)) compared.set(key, []);
        return board(one, compared.get(key), leaderboard.refresh);
      }),
    );
  }

  const leaderboard = live(view.signal, { load: () => get(path, limits()), render });
  const list = evaluationList(view.signal, { runId: view.id, onEnd: leaderboard.refresh });
  return h("div.stack", limitsCard, view.follow(leaderboard), list);
}

/** They are kept in the address, so that a link to the board carries them. */
function limits() {
  const { max_latency, max_cost, require } = here().query;
  return { max_latency, max_cost, require };
}

function limitsForm(apply) {
  const given = limits();
  const required = Object.fromEntries((given.require ?? "").split(",").map((one) => one.split("=")));
  const decimal = (label, name, value) =>
    field(label, input(name, { inputmode: "decimal", placeholder: "any", value }));

  async function submit({ elements }) {
    const read = (name) => numberIn(elements[name], decimalNumber);
    const wanted = REQUIRABLE.filter((name) => read(name) !== undefined);
    const wrong = wanted.find((name) => Math.abs(read(name)) > 1);
    if (wrong) throw fieldError(wrong, "give a skill of at most 1, such as 0.5");
    const require = wanted.map((name) => `${name}=${read(name)}`).join(",");
    await apply({ max_latency: read("max_latency"), max_cost: read("max_cost"), require });
  }

  const isSet = Object.values(given).some(Boolean);
  return h(
    "details.card.limits",
    { open: isSet, hidden: !isSet },
    h("summary", "Limits: latency, cost and abilities"),
    form(
      submit,
      h(
        "div.fields.wide",
        decimal("Seconds a reply, at the 95th percentile", "max_latency", given.max_latency),
        decimal("US dollars for 1,000 questions", "max_cost", given.max_cost),
      ),
      h("p.muted", "The least skill that the robot needs:"),
      h(
        "div.fields",
        REQUIRABLE.map((name) => decimal(words(name), name, required[name])),
      ),
      h("div.row", h("button", "Apply the limits")),
    ),
  );
}
