// Keyboard shortcuts. Each key is that of a button, so a page shows every shortcut that there is.

import { h } from "../lib/dom.js";

const KEY_CAPS = { ArrowLeft: "←", ArrowRight: "→" };

export const keyed = (key, label, onclick, attributes = {}) =>
  h(
    "button",
    { type: "button", onclick, "aria-keyshortcuts": key, ...attributes },
    key && h("kbd", { "aria-hidden": "true" }, KEY_CAPS[key] ?? key),
    label,
  );

/** Click the button that has this key, or call `otherwise`. Typing and held keys do neither. */
export function pressShortcut(event, within, otherwise) {
  const isInField = event.target.matches("input, select, textarea");
  if (isInField && event.key === "Escape") event.target.blur(); // so that the keys work again
  const isTyping = isInField || document.querySelector("dialog");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const isFor = (control) =>
    control.getAttribute("aria-keyshortcuts").toLowerCase() === event.key.toLowerCase();
  const control = [...within.querySelectorAll("[aria-keyshortcuts]")].find(isFor);
  if (!control) return otherwise?.();
  event.preventDefault();
  control.click();
}
