// The server's users, for an admin.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { setTitle } from "../lib/router.js";
import { session } from "../lib/session.js";
import { action, confirmed } from "../parts/actions.js";
import { heading, headline, separated, when } from "../parts/figures.js";
import { rowList } from "../parts/lists.js";
import { prose, toast } from "../parts/notices.js";

const consequence = (name) =>
  `${name} loses every token, and their runs and evaluations under way are cancelled. ` +
  "Nothing is deleted. Their shared datasets stay shared, and admins can still share, merge or " +
  "delete the others. Their runs, evaluations and reviews stay under their name. " +
  `\`groundqa users restore ${name}\` lets them back in.`;

export function peoplePage({ signal }) {
  setTitle("People");

  async function remove(name) {
    if (!(await confirmed(`Remove ${name}?`, consequence(name), "Remove the user"))) return;
    const removal = await send("DELETE", `/users/${encodeURIComponent(name)}`);
    const kept = count(removal.shared_datasets + removal.private_datasets, "dataset");
    toast("good", `Removed ${name}, and kept ${kept} and ${count(removal.runs, "run")}.`);
    await list.refresh();
  }

  const row = ({ name, role, weight, tokens, removed_at: removed }) =>
    h(
      "li",
      { "data-key": name },
      headline(
        h("div.row", h("span.title", name), removed && h("span.pill.muted", "Removed")),
        removed
          ? ["Removed ", when(removed), ". Their work is kept."]
          : separated(words(role), `weight ${weight}`, count(tokens, "token")),
        !removed && name !== session.user.name && action("Remove", () => remove(name), "quiet"),
      ),
    );

  const list = rowList(signal, "/users", { row, limit: 100 });
  const lead = prose("To add someone, run `groundqa users add NAME` on the server.");
  return h("div.stack", heading("People", lead), list);
}
