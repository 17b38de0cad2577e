// The order in which cases are reviewed. A queue's `cases` have `id`, `start` and `verdict`.

import { get } from "../../lib/api.js";

const PAGE = 50;

/** The seeded random sample. It is drawn again before each step, to pass over others' work. */
export function sampleQueue(path, { seed, per_family, family }) {
  return {
    cases: [],
    isSample: true,
    async refresh() {
      this.cases = (await get(`${path}/reviews/sample`, { seed, per_family, family })).items;
    },
    async next(position) {
      const id = this.cases[position]?.id;
      await this.refresh();
      const after = this.cases.findIndex((one) => one.id === id);
      const ahead = this.cases.findIndex((one, at) => at > after && !one.verdict);
      const open = ahead < 0 ? this.cases.findIndex((one) => !one.verdict) : ahead;
      return open < 0 ? this.cases.length : open;
    },
    async reach() {},
  };
}

/** Every answered question from `start` on, fetched as the reviewer gets there. */
export function caseQueue(path, { start, family, answer }) {
  let more = start;
  return {
    cases: [],
    isSample: false,
    async reach(position) {
      while (more !== null && position >= this.cases.length - 1) {
        const page = await get(`${path}/questions`, {
          status: "answered",
          start: more,
          family,
          answer,
          limit: PAGE,
        });
        this.cases.push(
          ...page.items.map(({ id, start, review }) => ({ id, start, verdict: review?.verdict })),
        );
        more = page.next;
      }
    },
    next: async (position) => position + 1,
  };
}
