// The spec that the form's fields stand for, in both directions.

import { setValue } from "../../lib/drafts.js";
import { decimalNumber, decimalNumbers, wholeNumber } from "../../lib/numbers.js";
import { controlsOf } from "../../parts/forms.js";

/** Names with commas between. A name that holds a comma stands in double quotes. */
export function names(text) {
  const items = text.replace(/[“”]/g, '"').match(/\s*"(?:[^"\\]|\\["\\])*"\s*(?=,|$)|[^,\n]+/g) ?? [];
  const unquoted = (item) => item.replace(/^"(.*)"$/, (_, inner) => inner.replace(/\\(.)/g, "$1"));
  return items.map((item) => unquoted(item.trim())).filter(Boolean);
}

function truth(text) {
  if (text === "true" || text === "false") return text === "true";
  throw new Error("choose one from the list");
}

// By a control's `data-type`.
const PARSERS = {
  whole: wholeNumber,
  number: decimalNumber,
  numbers: decimalNumbers,
  boolean: truth,
  names,
};

export const valueAt = (spec, name) => name.split(".").reduce((value, key) => value?.[key], spec);

const boxesOf = (group) => [...group.querySelectorAll("[type=checkbox]")];

const isSame = (a, b) => String([a].flat().toSorted()) === String([b].flat().toSorted());

function read(control) {
  if (control.type === "checkbox") return control.checked || undefined;
  if (control.type === "fieldset") {
    return boxesOf(control).flatMap(({ checked, value }) => (checked ? [value] : []));
  }
  const text = control.value.trim();
  return text ? (PARSERS[control.dataset.type] ?? String)(text) : undefined;
}

/** The keys that differ from `defaults`, and an error for each field that cannot be read. */
export function readSpec(form, defaults) {
  const [spec, errors] = [{}, []];
  for (const control of controlsOf(form)) {
    try {
      const [value, usual] = [read(control), valueAt(defaults, control.name)];
      const isUsual = control.type === "fieldset" ? isSame(value, usual) : value === usual;
      if (value === undefined || isUsual) continue;
      const [key, inner] = control.name.split(".");
      spec[key] = inner ? { ...spec[key], [inner]: value } : value;
    } catch (error) {
      errors.push({ field: control.name, message: error.message });
    }
  }
  return { spec, errors };
}

export function asText(value, type) {
  const item = (one) =>
    typeof one === "object" || (type === "names" && /,|^"/.test(one)) ? JSON.stringify(one) : one;
  return [value ?? []].flat().map(item).join(", ");
}

/** Returns an error for each part of the spec that no field can hold. */
export function fillSpec(form, spec, { defaults, groups }) {
  const errors = [];
  const leftOut = (field, message) => errors.push({ field, message });
  for (const control of controlsOf(form)) {
    const { name, type, dataset } = control;
    const usual = valueAt(defaults, name);
    const given = valueAt(spec, name) ?? usual;
    const isUsual = JSON.stringify(given) === JSON.stringify(usual);
    if (type === "checkbox") {
      control.checked = given === true;
      if (typeof (given ?? false) !== "boolean") leftOut(name, "give true or false");
    } else if (type === "fieldset") {
      const boxes = boxesOf(control);
      const wanted = [given].flat().flatMap((one) => (Object.hasOwn(groups, one) ? groups[one] : [one]));
      for (const box of boxes) box.checked = wanted.includes(box.value);
      const strange = wanted.filter((one) => !boxes.some((box) => box.value === one));
      if (strange.length) leftOut(name, `left out, since there is none such: ${asText(strange)}`);
    } else setValue(control, isUsual ? "" : asText(given, dataset.type));
    if (!isUsual) control.closest("details")?.setAttribute("open", "");
  }
  const known = controlsOf(form).map(({ name }) => name);
  for (const [key, value] of Object.entries(spec)) {
    const isGroup = value?.constructor === Object && known.some((one) => one.startsWith(`${key}.`));
    for (const name of isGroup ? Object.keys(value).map((inner) => `${key}.${inner}`) : [key]) {
      if (!known.includes(name) && value !== null) leftOut(name, "left out, since no field takes it");
    }
  }
  return errors;
}
