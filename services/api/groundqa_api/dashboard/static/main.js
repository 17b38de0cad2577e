// The frame of every page: who is signed in, which page is shown, and whether the server answers.

import { connection } from "./lib/connection.js";
import { h, patch } from "./lib/dom.js";
import { here, href, setTitle } from "./lib/router.js";
import { forget, resume, session, signIn, signOut, watchOtherTabs } from "./lib/session.js";
import { challengePage } from "./pages/challenge.js";
import { datasetsPage } from "./pages/dataset/list.js";
import { datasetPage } from "./pages/dataset/page.js";
import { evaluationsPage } from "./pages/evaluations.js";
import { newRunPage } from "./pages/new_run/page.js";
import { peoplePage } from "./pages/people.js";
import { runPage } from "./pages/run/page.js";
import { runsPage } from "./pages/runs.js";
import { signInPage } from "./pages/sign_in.js";
import { tickLogPage, tickLogsPage } from "./pages/tick_logs.js";
import { action } from "./parts/actions.js";
import { empty } from "./parts/notices.js";

const SECTIONS = {
  runs: "Runs",
  datasets: "Datasets",
  evals: "Evaluations",
  logs: "Tick logs",
  challenge: "Challenge",
};
const PAGES = [
  [/^(?:runs)?$/, runsPage],
  [/^runs\/new$/, newRunPage],
  [/^runs\/(\w+)(?:\/(\w+))?$/, runPage],
  [/^datasets$/, datasetsPage],
  [/^datasets\/(\w+)(?:\/(\w+))?$/, datasetPage],
  [/^evals$/, evaluationsPage],
  [/^logs$/, tickLogsPage],
  [/^logs\/([\w-]+)$/, tickLogPage],
  [/^challenge$/, challengePage],
  [/^people$/, peoplePage],
  [/^/, missingPage],
];

const { page, sections, account, offline, skip } = Object.fromEntries(
  [...document.querySelectorAll("[id]")].map((element) => [element.id, element]),
);
let leaving = new AbortController();

function show(problem) {
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const { path, query } = here();
  if (session.user && path === "sign-in") return location.replace(ownAddress(query.next));
  const [pattern, render] = PAGES.find(([candidate]) => candidate.test(path));
  const place = { query, signal: leaving.signal };
  page.replaceChildren(
    session.user ? render(place, ...path.match(pattern).slice(1)) : signInPage(show, problem),
  );
  showFrame(path.split("/")[0] || "runs");
  (page.querySelector("[autofocus]") ?? page).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** A report's link leads through sign-in and back. It may not lead to another site. */
function ownAddress(next = "/") {
  const address = URL.canParse(next, location.origin) && new URL(next, location.origin);
  return address?.origin === location.origin ? address.href : href("runs");
}

function showFrame(section) {
  const link = ([path, name]) =>
    h("a", { href: href(path), "aria-current": path === section && "page" }, name);
  const leave = () => signOut().then(() => show());
  patch(sections, session.user && Object.entries(SECTIONS).map(link));
  patch(
    account,
    session.user && [
      h("span.muted.clip", session.user.name),
      session.user.role === "admin" && h("a", { href: href("people") }, "People"),
      action("Sign out", leave, "quiet"),
    ],
  );
}

function missingPage() {
  setTitle("Not found");
  return empty("There is no such page", "", h("a.button", { href: href("runs") }, "See the runs"));
}

/** A link from `groundqa up` has the token after the "#", which no server or proxy is sent. */
async function arrive() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) history.replaceState(null, "", href("runs"));
  try {
    if (token !== null) await signIn(token);
    else if (!session.user) await resume();
  } catch (error) {
    return show(error);
  }
  show();
}

connection.addEventListener("signed-out", () => {
  const wasIn = session.user;
  forget();
  if (wasIn) show(new Error("your session has ended; sign in again"));
});
connection.addEventListener("lost", () =>
  patch(
    offline,
    h("strong", "The server is not answering. "),
    "This page will catch up by itself.",
  ),
);
connection.addEventListener("restored", () => {
  patch(offline);
  if (!session.user) arrive();
});
skip.onclick = () => page.focus();
watchOtherTabs(arrive);
addEventListener("hashchange", arrive);
arrive();
