// A message names an option by its flag or its `key`. A page calls it by its field's label.

import { shortPath } from "./format.js";
import { session } from "./session.js";

const CODE_OR_FLAG = /`([^`]*)`|(?<![\w-])--([a-z][a-z-]*)(?: \(spec key (\w+)\))?/g;
const SERVER_PATH = /(?<=^|[\s'"(])\/(?:[^\s/'":;]+\/){2,}[^\s/'":;,]+/g;

/** What stands for a flag in the new-run form, whichever page shows the message. */
function inWords(flag) {
  const [label, denied] = [flag, flag.replace(/^no-/, "")].map((one) => session.flagLabels[`--${one}`]);
  if (label || denied) return label ? `“${label}”` : `“${denied}: No”`;
  return flag === "overlay" ? "the New run page's preview" : `“${flag.replaceAll("-", " ")}”`;
}

/** `labels` has the page's name for each key. Other text in `backticks` is left as it is. */
export function withLabels(message, labels = {}) {
  function labelled(whole, code, flag, key) {
    const wanted = code ?? key ?? flag.replaceAll("-", "_");
    if (Object.hasOwn(labels, wanted)) return `“${labels[wanted]}”`;
    return flag ? inWords(flag) : whole;
  }
  return message.replace(SERVER_PATH, (path) => shortPath(path)).replace(CODE_OR_FLAG, labelled);
}
