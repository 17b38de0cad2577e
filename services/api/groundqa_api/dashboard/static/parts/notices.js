// What a page says when it is loading, has nothing to show, or has failed.

import { h } from "../lib/dom.js";
import { capitalised } from "../lib/format.js";
import { withLabels } from "../lib/wording.js";

const TOAST_MS = 8000;

export const loading = (text = "Loading") => h("p.loading", `${text}…`);

export const empty = (title, advice, ...actions) =>
  h("div.card.empty", h("h2", title), h("p.muted", prose(advice)), actions);

export const notice = (tone, text) =>
  h("p.notice", { class: tone, role: tone === "bad" && "alert" }, prose(text));

export const failure = (error) =>
  notice(error.code === "being_indexed" ? "accent" : "bad", error.message);

/** A message as a sentence, with what it puts in `backticks` as code. */
export function prose(message) {
  const text = withLabels(message);
  const sentence = /^[a-z]+ /.test(text) ? capitalised(text) : text;
  return sentence.split("`").map((part, at) => (at % 2 ? h("code", part) : part));
}

export function toast(tone, text) {
  const message = h("p.notice", { class: tone }, prose(text));
  document.getElementById("toasts").append(message);
  setTimeout(() => message.remove(), TOAST_MS);
}

/** Says which host gets the pictures, if one does. */
export const destination = (model, host) =>
  host && h("p.muted", `Pictures are sent to ${host}, for the model ${model}.`);
