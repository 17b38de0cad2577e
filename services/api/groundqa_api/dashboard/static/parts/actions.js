// Buttons that change something, and dialogs.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { prose, toast } from "./notices.js";

const busy = new WeakSet();

/** Marks `element` as busy while `work` runs, and drops any more that it is given meanwhile. */
export async function whileBusy(element, work) {
  if (busy.has(element)) return;
  busy.add(element);
  element.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    element.removeAttribute("aria-busy");
    busy.delete(element);
  }
}

/** A button that waits for `work`, takes no second click meanwhile, and reports a failure. */
export function action(label, work, style = "") {
  const onclick = ({ currentTarget: button }) =>
    whileBusy(button, work).catch((error) => toast("bad", error.message));
  return h("button", { type: "button", class: style, onclick, "data-key": label }, label);
}

/** A click outside closes it, unless it holds a form. */
export function openDialog(title, content, style = "") {
  const close = () => dialog.close();
  const dialog = h(
    "dialog",
    {
      class: style,
      "aria-label": title,
      onclose: () => dialog.remove(),
      onmousedown: ({ target }) => {
        if (target === dialog && !dialog.querySelector("form")) close();
      },
    },
    h(
      "div.stack",
      h("div.spread.nowrap", h("h2", title), h("button.quiet", { onclick: close }, "Close")),
      content,
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Resolves to whether the user agreed. */
export function confirmed(question, consequence, verb) {
  const agree = h("button.danger", { onclick: () => dialog.close("yes") }, verb);
  const dialog = openDialog(question, [h("p", prose(consequence)), h("div.row", agree)]);
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")),
  );
}

export function deleteButton(name, path, deleted, consequence = "This cannot be undone.") {
  async function remove() {
    if (await confirmed(`Delete ${name}?`, consequence, "Delete"))
      await send("DELETE", path).then(deleted);
  }
  return action("Delete", remove, "quiet");
}
