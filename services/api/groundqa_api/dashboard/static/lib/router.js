// Places in the dashboard, written after the "#" so that links and the back button work.

import { url } from "./api.js";

export function here() {
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { path, query: Object.fromEntries(new URLSearchParams(search)) };
}

export const href = (path, query) => url(`#/${path}`, query);

export function go(path, query) {
  location.hash = href(path, query);
}

/** Change this page's query without leaving the page. Returns the whole query. */
export function amend(changes) {
  const { path, query } = here();
  history.replaceState(null, "", href(path, { ...query, ...changes }));
  return here().query;
}

export function setTitle(...parts) {
  document.title = [...parts, "GroundQA"].join(" · ");
}
