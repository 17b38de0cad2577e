// The server's messages also serve commands and programs. This rewords them for a page.

import { shortPath } from "./format.js";

const REWRITES = [
  [/; with curl, .*| \(spec key \w+\)|, look with --overlay,/g, ""],
  [/the body is empty; .*/, "the file is empty; choose another"],
  [/the body is over/, "this is over"],
  [/recording_fingerprint was \S+ and is now [^\s;]+/, "the recording or its calibration differs"],
  [/\b(run|evaluation) [0-9a-f]{16}\b/g, "another $1"],
  [/@[0-9a-f]{7,}| ?\(?\b[0-9a-f]{32,}\b\)?/g, ""],
  [/\b(was|is now) None\b/g, "$1 not set"],
  [/(?<=^|[\s'"(])\/(?:[^\s/'":;]+\/){2,}[^\s/'":;,]+/g, (path) => shortPath(path)],
  [/Field required/g, "this is needed"],
  [/Input should be a valid integer[^;]*/g, "give a whole number"],
  [/Input should be a (?:valid|finite) number[^;]*/g, "give a number"],
  [/Input should be a valid boolean[^;]*/g, "give true or false"],
  [/Input should be a valid string/g, "give text"],
  [/Input should be a valid (?:dictionary|object)[^;]*/g, "give keys and values"],
  [/Input should be a valid (?:list|array)/g, "give a list"],
  [/Input should be greater than or equal to ([^\s;]+)/g, "give $1 or more"],
  [/Input should be less than or equal to ([^\s;]+)/g, "give $1 or less"],
  [/Input should be greater than/g, "give more than"],
  [/Input should be/g, "give"],
  [/(?:List|String|Value) should have (at \w+ \d+ \w+)(?: after validation)?/g, "give $1"],
];

// A flag, a key with an underscore or a dot, or a one-word key where a message says to change it.
const KEY =
  /(?<![\w./'"-])(?:--[a-z][a-z-]*|[a-z]+(?:[_.][a-z]+)+(?![\w/'"])|(?<=(?:another|raise|lower|remove|give|drop) )[a-z]+\b|[a-z]+(?= was \S| was not set))/g;

/** The key of `labels` that a flag or a key in a message stands for. Flags leave out units. */
function keyOf(word, labels) {
  const wanted = word.replace(/^--|^reading\./, "").replace(/[-.]/g, "_");
  return Object.keys(labels).find((key) =>
    [wanted, `${wanted}_s`, `${wanted}_m`].includes(key.replace(".", "_")),
  );
}

/** The keys of `labels` that a message speaks of, in order. */
export const keysIn = (message, labels) =>
  (message.match(KEY) ?? []).map((word) => keyOf(word, labels)).filter(Boolean);

/** `labels` has the page's name for each key. What stands in `backticks` is left as it is. */
export function reworded(message, labels = {}) {
  const named = (word) => {
    const key = keyOf(word, labels);
    if (key) return `“${labels[key]}”`;
    return word.startsWith("--") ? `“${word.slice(2).replaceAll("-", " ")}”` : word;
  };
  return REWRITES.reduce((text, rewrite) => text.replace(...rewrite), message)
    .split("`")
    .map((part, at) => (at % 2 ? part : part.replace(KEY, named)))
    .join("`");
}
