// The orders in which cases are reviewed.
//
// A queue's `cases` have `id`, `start` and the reviewer's own `verdict`. `load(id)` brings them up
// to date, as far as the case after that one. One that `isFinite` can be worked through to its end.

import { get } from "../../lib/api.js";
import { session } from "../../lib/session.js";

const PAGE = 50;
const MAX_DISAGREEMENTS = 1000;

const isOwn = ({ reviewer }) => reviewer === session.user.name;

export const ownReview = (question) => question.review?.reviews.find(isOwn);

/** The question's objects that this reviewer has called wrongly named. */
export const ownMisnamed = (question) =>
  question.review?.misnamings.filter(isOwn).map(({ misnamed }) => misnamed) ?? [];

/** The seeded random sample, which changes while a run adds frames. */
export const sampleQueue = (path, { seed, per_family, family }) => ({
  cases: [],
  isFinite: true,
  seed: Number(seed),
  async load() {
    this.cases = (await get(`${path}/reviews/sample`, { seed, per_family, family })).items;
  },
});

/** The cases that only one of the two best models got right. */
export const disagreementQueue = (path, { family }) => ({
  cases: [],
  isFinite: true,
  models: [],
  async load() {
    const page = await get(`${path}/reviews/disagreements`, { family, limit: MAX_DISAGREEMENTS });
    Object.assign(this, { cases: page.items, models: page.models });
  },
});

/** Every answered question from `start` on, fetched as the reviewer gets there. */
export function caseQueue(path, { start, family, answer, review }) {
  let more = start;
  return {
    cases: [],
    isFinite: false,
    async load(id) {
      if (more === null || this.cases.slice(0, -2).some((one) => one.id === id)) return;
      const filters = { status: "answered", family, answer, review };
      const page = await get(`${path}/questions`, { ...filters, start: more, limit: PAGE });
      this.cases.push(...page.items.map(({ id, start }) => ({ id, start })));
      more = page.next;
    },
  };
}
