// What a user may choose from: recordings, and the calibrations and masks that they uploaded.
// The server decides which of the two an upload is, whichever button sent it.

import { get } from "../../lib/api.js";

/** Resolves to `recordings` and `files`, with `relist()`, which fires "change". */
export async function loadShelf() {
  const isIn = (list, name) => list.some((one) => one.name === name);
  const shelf = Object.assign(new EventTarget(), {
    async relist() {
      [shelf.recordings, shelf.files] = await Promise.all([recordings(), get("/dashboard/files")]);
      shelf.dispatchEvent(new Event("change"));
    },
    isFile: (name) => isIn(shelf.files, name),
    isOwnRecording: (name) => isIn(shelf.recordings.filter((one) => one.uploaded), name),
  });
  await shelf.relist();
  return shelf;
}

async function recordings() {
  const found = [];
  for (let total = 1; found.length < total; ) {
    const page = await get("/recordings", { offset: found.length, limit: 1000 });
    found.push(...page.items);
    total = page.items.length ? page.total : 0;
  }
  return found;
}
