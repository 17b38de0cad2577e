// Labelled fields, and forms that show each error beside its field.

import { h, patch } from "../lib/dom.js";
import { failure, prose } from "./notices.js";

/** The control's `name` is the key that the API's errors call it by. */
export function field(label, control, hint) {
  const id = `field-${control.name}`;
  control.id = id;
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  return h(
    "div.field",
    h("label", { for: id }, label),
    control,
    h("p.error", { id: `${id}-error` }),
    h("p.hint", { id: `${id}-hint` }, hint && prose(hint)),
  );
}

export const input = (name, attributes = {}) =>
  h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });

/** `choices` are [value, label] pairs. */
export const options = (choices, chosen) =>
  choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label));

export const select = (name, choices, chosen, onchange) =>
  h("select", { name, onchange }, options(choices, chosen));

export const checkbox = (name, label) =>
  h("label.check", h("input", { type: "checkbox", name }), label);

/** `submit(form)` may throw. `content` must hold the submit button. */
export function form(submit, ...content) {
  const general = h("div");
  let isBusy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    event.submitter?.setAttribute("aria-busy", "true");
    element.querySelectorAll("[aria-invalid]").forEach((control) => mark(control, ""));
    patch(general);
    await submit(element).catch((error) => patch(general, place(element, error).map(failure)));
    event.submitter?.removeAttribute("aria-busy");
    isBusy = false;
  }

  const oninput = ({ target }) => target.hasAttribute("aria-invalid") && mark(target, "");
  const element = h("form.stack", { novalidate: true, onsubmit, oninput }, content, general);
  return element;
}

export const fieldError = (name, message) =>
  Object.assign(new Error(message), { errors: [{ field: name, message }] });

/** Puts errors beside their fields, and returns those that have none. */
function place(element, error) {
  const controls = [...element.querySelectorAll(".field > [name]")];
  const problems = error.errors?.length ? error.errors : [{ field: "", message: error.message }];
  const unplaced = problems.filter((problem) => {
    const control = controlFor(controls, problem);
    if (control) mark(control, problem.message);
    return !control;
  });
  element.querySelector("[aria-invalid]")?.focus();
  return unplaced.map(({ field, message }) => ({
    message: field ? `${field}: ${message}` : message,
  }));
}

/** An error about several keys, or about the files, goes to the first key that it names. */
function controlFor(controls, { field, message }) {
  const names = field ? [field.replace(/\.\d+$/, "")] : (message.match(/\w+/g) ?? []);
  return names.map((name) => controls.find((one) => one.name === name)).find(Boolean);
}

function mark(control, message) {
  patch(control.parentNode.querySelector(".error"), message ? prose(message) : null);
  if (!message) return control.removeAttribute("aria-invalid");
  control.setAttribute("aria-invalid", "true");
  control.closest("details")?.setAttribute("open", "");
}
