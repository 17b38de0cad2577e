// Who is signed in. The token is traded for a cookie at once, and kept nowhere.

import { get, send } from "./api.js";

// Scripts cannot see the cookie, which all tabs share. This note of whose it is saves a first visit
// from a request that must fail, and tells the other tabs when it changes.
const HINT = "groundqa-signed-in";

export const session = { user: null, flagLabels: {} };

export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error("that is not a token; one begins with gqa_");
  await send("POST", "/session", undefined, { Authorization: `Bearer ${token}` });
  await learnUser();
}

export async function resume() {
  if (localStorage.getItem(HINT)) await learnUser();
}

async function learnUser() {
  [session.user, session.flagLabels] = await Promise.all([get("/me"), get("/dashboard/flags")]);
  localStorage.setItem(HINT, session.user.name);
}

export async function signOut() {
  await send("DELETE", "/session");
  forget();
}

export function forget() {
  const isOthers = session.user && localStorage.getItem(HINT) !== session.user.name;
  if (!isOthers) localStorage.removeItem(HINT); // another tab may just have signed in
  session.user = null;
}

/** Calls `changed` when another tab signs out, or signs in as someone else. */
export function watchOtherTabs(changed) {
  addEventListener("storage", ({ key, newValue }) => {
    if (key !== HINT || newValue === (session.user?.name ?? null)) return;
    session.user = null;
    changed();
  });
}

export const mayChange = ({ owner }) =>
  session.user?.role === "admin" || session.user?.name === owner;
