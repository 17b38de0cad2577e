// Who is signed in. The token is traded for a cookie at once, and kept nowhere.

import { get, send } from "./api.js";

// Scripts cannot see the cookie. This hint saves a first visit from a request that must fail.
const HINT = "groundqa-signed-in";

export const session = { user: null };

export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error("that is not a token; one begins with gqa_");
  await send("POST", "/session", undefined, { Authorization: `Bearer ${token}` });
  localStorage.setItem(HINT, "yes");
  await resume();
}

export async function resume() {
  if (localStorage.getItem(HINT)) session.user = await get("/me");
}

export async function signOut() {
  await send("DELETE", "/session");
  forget();
}

export function forget() {
  localStorage.removeItem(HINT);
  session.user = null;
}

export const mayChange = ({ owner }) =>
  session.user?.role === "admin" || session.user?.name === owner;
