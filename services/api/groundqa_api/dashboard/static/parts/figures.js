// Small displays that many pages use.

import { h, svg } from "../lib/dom.js";
import { ago, count, duration, interval, number, percent, words } from "../lib/format.js";

const TONES = {
  running: "accent",
  succeeded: "good",
  done: "good",
  right: "good",
  failed: "bad",
  wrong: "bad",
  unclear: "warn",
  disputed: "warn",
};

export const toneOf = (status) => TONES[status] ?? "muted";

export const pill = (status) => h("span.pill", { class: toneOf(status) }, words(status));

export const when = (moment) =>
  h("time", { datetime: moment, title: new Date(moment).toLocaleString() }, ago(moment));

export const figure = (value, label) => h("div.figure", h("strong", value), h("span.muted", label));

export const separated = (...parts) =>
  parts.filter(Boolean).map((part, at) => [at ? " · " : null, part]);

export const heading = (title, lead, ...actions) =>
  h("div.spread", h("div", h("h1", title), h("p.muted", lead)), h("div.row", actions));

/** A title over its facts, with `aside` at the far end. */
export const headline = (title, facts, ...aside) =>
  h("div.spread", h("div", title, h("p.small.muted", facts)), h("div.row", aside));

/** A bar of [value, class] parts. They are SVG, since the page's policy forbids inline styles. */
export function bar(parts, total, label) {
  let start = 0;
  const rectangles = parts.map(([value, tone]) => {
    const [x, width] = [start, value].map((amount) => `${(100 * amount) / (total || 1)}%`);
    start += value;
    return svg("rect", { x, width, height: "100%", class: tone });
  });
  return svg("svg.bar", { role: "img", "aria-label": label }, rectangles);
}

/** How many of the `total` things are done, with the seconds left if they are known. */
export function progress(done, total, thing, left) {
  const text = `${number(done)} of ${count(total, thing)}`;
  return h(
    "div.progress.small",
    bar([[done, "accent"]], total, text),
    h("p", separated(text, left && `${duration(left)} left`)),
  );
}

/** A share from 0 to 1 with its interval, and a tick at `mark`. */
export function estimateBar(share, ends, mark) {
  const at = (value) => `${100 * value}%`;
  const span = (style, from, to) =>
    svg("line", { class: style, x1: at(from), x2: at(to), y1: 8, y2: 8 });
  return svg(
    "svg.estimate",
    { role: "img", "aria-label": `${percent(share)}, ${interval(ends)}` },
    span("track", 0, 1),
    ends && span("range", ...ends),
    mark !== undefined && svg("line.mark", { x1: at(mark), x2: at(mark), y1: 1, y2: 15 }),
    svg("circle", { cx: at(share), cy: 8, r: 5 }),
  );
}

/** Cells are elements or text. A heading that ends in "#" is of numbers, and "?" hides on phones. */
export function table(headings, rows) {
  const styles = headings.map((text) =>
    [/#\??$/.test(text) && "number", text.endsWith("?") && "wide-only"].filter(Boolean).join(" "),
  );
  const head = (text, at) =>
    h("th", { scope: "col", class: styles[at] }, text.replace(/#?\??$/, ""));
  const row = (cells) =>
    h(
      "tr",
      cells.map((cell, at) => h("td", { class: styles[at] }, cell)),
    );
  return h(
    "div.scroll",
    h("table", h("thead", h("tr", headings.map(head))), h("tbody", rows.map(row))),
  );
}

/** `back` and `onward` turn the page. Each is false where there is none to turn to. */
export function pager(back, place, onward, backLabel = "Previous") {
  const turn = (label, onclick) => h("button", { disabled: !onclick, onclick }, label);
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    turn(backLabel, back),
    h("span.muted", place),
    turn("Next", onward),
  );
}

export const reportLink = (address, label = "Report") =>
  h("a", { href: address, target: "_blank", rel: "noopener" }, label);
