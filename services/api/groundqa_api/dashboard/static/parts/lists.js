// A list that the API pages by offset.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { BUSY_MS, IDLE_MS, live } from "../lib/live.js";
import { amend, here } from "../lib/router.js";
import { pager } from "./figures.js";

export const isActive = ({ status }) => status === "queued" || status === "running";

/**
 * `filters()` gives more parameters, and `render(items)` may be given none. Has `turnTo(offset)`.
 * The offset is kept in the address, so that Back and a reload return to the same page.
 */
export function pagedList(signal, path, { render, limit = 20, filters = () => ({}), every }) {
  const paging = { offset: Math.max(parseInt(here().query.offset, 10) || 0, 0), limit };

  async function load() {
    const page = await get(path, { ...paging, ...filters() });
    if (page.items.length || !paging.offset) return page;
    paging.offset = Math.max(Math.ceil(page.total / limit) - 1, 0) * limit; // the list has shrunk
    return get(path, { ...paging, ...filters() });
  }

  function turnTo(offset) {
    paging.offset = offset;
    amend({ offset: offset || "" });
    if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
    return list.refresh();
  }

  /** Nothing, if one page holds it all. */
  function pages(total) {
    const { offset } = paging;
    if (total <= limit && !offset) return null;
    const last = Math.min(offset + limit, total);
    return pager(
      offset > 0 && (() => turnTo(Math.max(offset - limit, 0))),
      `${number(Math.min(offset + 1, total))}–${number(last)} of ${number(total)}`,
      last < total && (() => turnTo(offset + limit)),
    );
  }

  const list = live(signal, {
    load,
    render: ({ items, total }) => h("div.stack", render(items), pages(total)),
    every: every ?? (({ items }) => (items.some(isActive) ? BUSY_MS : IDLE_MS)),
  });
  return Object.assign(list, { turnTo });
}

/** A paged list in a card, of `row(item)` for each item, or else `nothing()`. */
export const rowList = (signal, path, { row, nothing, ...options }) =>
  pagedList(signal, path, {
    ...options,
    render: (items) => (items.length ? h("ul.card.rows", items.map(row)) : nothing()),
  });
