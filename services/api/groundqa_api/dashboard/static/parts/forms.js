// Labelled fields, and forms that keep what was typed and show each error beside its field.

import { h, patch } from "../lib/dom.js";
import { keepDraft } from "../lib/drafts.js";
import { wholeNumber } from "../lib/numbers.js";
import { withLabels } from "../lib/wording.js";
import { whileBusy } from "./actions.js";
import { notice, prose } from "./notices.js";

/** The control's `name` is the key that the API's errors call it by. */
export function field(label, control, hint) {
  const id = `field-${control.name}`;
  control.id = id;
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  control.setAttribute("aria-labelledby", `${id}-label`);
  return h(
    "div.field",
    h("label", { for: id, id: `${id}-label` }, label),
    control,
    h("p.error", { id: `${id}-error` }),
    h("p.hint", { id: `${id}-hint` }, hint && prose(hint)),
  );
}

export const input = (name, attributes = {}) =>
  h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });

/** Each choice is a [value, label] pair, or a value that is its own label. */
export const options = (choices, chosen) =>
  choices
    .map((choice) => (Array.isArray(choice) ? choice : [choice, choice]))
    .map(([value, label]) => h("option", { value, selected: value === chosen }, label));

export const select = (name, choices, chosen, onchange) =>
  h("select", { name, onchange }, options(choices, chosen));

export const checkbox = (name, label, attributes = {}) =>
  h("label.check", h("input", { type: "checkbox", name, ...attributes }), label);

/** The number in a control, or undefined if it is empty. Throws an error for its field. */
export function numberIn(control, parse = wholeNumber) {
  try {
    return control.value.trim() ? parse(control.value.trim()) : undefined;
  } catch (error) {
    throw fieldError(control.name, error.message);
  }
}

/** A field outside a form. `onNumber` is given each whole number typed, or undefined for none. */
export function numberField(label, name, onNumber, attributes = {}) {
  function onchange({ target }) {
    try {
      const value = numberIn(target);
      if (value < 0) throw new Error("give 0 or more");
      onNumber(value);
    } catch (error) {
      mark(target, error.message);
    }
  }
  const oninput = ({ target }) => mark(target, "");
  return field(label, input(name, { inputmode: "numeric", onchange, oninput, ...attributes }));
}

export const fieldError = (name, message) =>
  Object.assign(new Error(message), { errors: [{ field: name, message }] });

/**
 * `submit(form)` may throw, and `content` must hold the submit button.
 * The element has `showErrors(error)` and `clearError(key)`.
 */
export function form(submit, ...content) {
  const general = h("div.stack.tight");
  let passing = []; // controls with an error that an edit to any field may mend

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(event.submitter ?? element, () => {
      showErrors(null);
      return submit(element).then(discardDraft, showErrors);
    });
  }

  function showErrors(error) {
    element.querySelectorAll("[aria-invalid]").forEach((control) => mark(control, ""));
    const labels = labelsOf(element);
    const unplaced = [];
    passing = [];
    for (const { field, message, mayPass } of findingsOf(error)) {
      const key = fieldOf(field);
      const control = key in labels && controlsOf(element).find(({ name }) => name === key);
      const text = withLabels(message, labels);
      if (control) mark(control, text);
      else unplaced.push(notice("bad", field && !mayPass ? `\`${field}\`: ${text}` : text));
      if (control && mayPass) passing.push(control);
    }
    patch(general, unplaced);
    element.querySelector("[aria-invalid]")?.focus();
    if (unplaced.length) general.scrollIntoView({ block: "nearest" });
  }

  function clearErrors({ target }) {
    const edited = target.closest("[aria-invalid]");
    for (const control of [edited, ...passing.splice(0)]) if (control) mark(control, "");
    patch(general);
  }

  function clearError(key) {
    for (const control of controlsOf(element)) if (control.name === fieldOf(key)) mark(control, "");
  }

  const element = h("form.stack", { novalidate: true, onsubmit }, content, general);
  element.addEventListener("input", clearErrors);
  const discardDraft = keepDraft(element);
  return Object.assign(element, { showErrors, clearError });
}

/** An error about one item of a list belongs to the list's field. */
export const fieldOf = (key) => key.replace(/\.\d+$/, "");

export const controlsOf = (element) => [...element.querySelectorAll(".field > [name]")];

/** The label of each field that is on show, by its key. */
export const labelsOf = (element) =>
  Object.fromEntries(
    controlsOf(element)
      .filter((control) => !control.closest("[hidden]"))
      .map((control) => [control.name, control.parentNode.firstChild.textContent]),
  );

function findingsOf(error) {
  if (error?.errors?.length) return error.errors;
  // A refusal of the whole request may also be mended in another field than the one it blames.
  const { field, message } = error ?? {};
  return message ? [{ field: field ?? "", message, mayPass: true }] : [];
}

function mark(control, message) {
  patch(control.parentNode.querySelector(":scope > .error"), message ? prose(message) : null);
  if (!message) return control.removeAttribute("aria-invalid");
  control.setAttribute("aria-invalid", "true");
  control.closest("details")?.setAttribute("open", "");
}
