// What the tabs share of a dataset's counts.

import { count } from "../../lib/format.js";
import { empty, notice } from "../../parts/notices.js";

const CATCH_UP_MS = 200;

/** For `live`: each request indexes more frames, so ask again until all are in. */
export const whileIndexing = ({ frames_pending: pending }) => (pending ? CATCH_UP_MS : null);

export const sum = (kinds) => kinds.reduce((total, kind) => total + kind.count, 0);

/** [key, count] pairs, for the kinds' `family` or `outcome`. */
export const tally = (kinds, key) =>
  [...Map.groupBy(kinds, (kind) => kind[key])].map(([name, alike]) => [name, sum(alike)]);

export const withStatus = (kinds, status) => kinds.filter((kind) => kind.status === status);

export const caveats = ({ frames_pending: pending, problem, reviews_problem: damage }) => [
  pending > 0 &&
    notice("accent", `Still reading ${count(pending, "frame")}, so the counts will grow.`),
  problem ? notice("bad", problem) : null,
  unreadReviews(damage),
];

export const unreadReviews = (damage) =>
  damage && notice("bad", `Only the labels as generated can be used: ${damage}`);

export const noQuestions = ({ dataset }) =>
  dataset.status === "writing"
    ? empty("No questions yet", "They appear here as frames finish.")
    : empty("No questions", dataset.why_no_questions ?? "no run has finished a frame of it");
