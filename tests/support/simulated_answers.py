"""Made-up rooms and models, answered in memory, for seeded trials of the findings."""

import math
from bisect import bisect_right
from collections import defaultdict

import numpy as np

from groundqa.dataset.cases import Choice, Number
from groundqa.files.images import data_url
from groundqa.questions.wording import range_choices
from groundqa.scoring.findings.tally import FindingTally
from groundqa.scoring.outcomes import Attempt, Result
from tests.support.chat_server import images_of, text_of
from tests.support.eval_datasets import frame_jpeg, write_rows

EDGES_M = (1, 2, 4)
RANGES = range_choices(EDGES_M)
ROUND_M = (0.4, 0.5, 0.6, 0.8, 1.2, 1.5, 2.5, 3, 5, 6, 8, 12)
SIDES = ("left", "center", "right")
FAMILIES = (
    "presence",
    "horizontal_direction",
    "camera_range",
    "within_distance",
    "object_distance",
    "clear_path",
)


class Case:
    """A question about one object. `reply(metres)` words a distance as the question wants it."""

    def __init__(self, room, family, range_m, random):
        self.room, self.family, self.range_m, self.choices = room, family, range_m, ()
        self.question, self.reply = f"{family}?", lambda metres: round(float(metres), 2)
        if family == "camera_range":
            self.choices, self.reply = RANGES, lambda metres: RANGES[bisect_right(EDGES_M, metres)]
        elif family == "within_distance":
            at = np.clip(bisect_right(ROUND_M, range_m) - random.integers(2), 0, len(ROUND_M) - 1)
            self.question = f"Is the nearest chair within {ROUND_M[at]} meters?"
            self.choices = ("yes", "no")
            self.reply = lambda metres: "yes" if metres <= ROUND_M[at] else "no"
        elif family == "presence":
            self.choices, self.reply = ("yes", "no"), None
            self.label = "yes" if random.random() < 0.85 else "no"
        elif family == "horizontal_direction":
            self.choices, self.reply, self.label = SIDES, None, SIDES[random.integers(3)]
        if self.reply:
            self.label = self.reply(range_m)

    def guess(self, random):
        if self.choices:
            return self.choices[random.integers(len(self.choices))]
        return self.reply(random.uniform(0.5, 6))


def rooms(random, count=20, objects=3, families=FAMILIES, typical_m=1.8):
    cases = []
    for room in range(count):
        room_m = typical_m * math.exp(random.normal(0, 0.3))
        for range_m in room_m * np.exp(random.normal(0, 0.4, objects)):
            cases += [Case(room, family, float(range_m), random) for family in families]
    return cases


def perceiving(factor=1.0, noise=0.0, room_noise=0.0, knows=1.0, middle_m=None, pull=0.0):
    """A model whose sense of distance is off by a factor, and is drawn towards a middle.

    Its `room_noise` lasts a whole room, and so does not knowing, when it guesses.
    """

    def model(cases, random):
        count = max(case.room for case in cases) + 1
        offsets, known = random.normal(0, room_noise, count), random.random(count) < knows
        for case in cases:
            if not known[case.room]:
                yield case.guess(random)
            elif case.reply:
                sensed_m = case.range_m ** (1 - pull) * (middle_m or 1) ** pull
                error = offsets[case.room] + random.normal(0, noise)
                yield case.reply(factor * sensed_m * math.exp(error))
            else:
                yield case.label

    return model


def swapping(cases, _):
    return [{"left": "right", "right": "left"}.get(case.label, case.label) for case in cases]


def answering(cases, model):
    """A chat server's script, for the dataset that `write_rooms` makes with one object a room."""
    replies = defaultdict(dict)
    for case, said in zip(cases, model(cases, np.random.default_rng(0)), strict=True):
        replies[data_url(frame_jpeg(case.room))][case.question] = str(said)
    return lambda body: next(
        said for asked, said in replies[images_of(body)[0]].items() if asked in text_of(body)
    )


def findings_of(cases, replies):
    tally = FindingTally()
    for case, said in zip(cases, replies, strict=True):
        is_right = said == case.label if case.choices else abs(said / case.label - 1) <= 0.25
        outcome = "correct" if is_right else "wrong"
        result = Result(
            id="",
            images=("",),
            image_sha256s=("",),
            question=case.question,
            answer=Choice(case.label, case.choices) if case.choices else Number(case.label),
            family=case.family,
            range_m=case.range_m,
            outcome=outcome,
            score=is_right,
            parsed=said,
            attempts=[Attempt(prompt=None, reply=None, parsed=said, outcome=outcome)],
        )
        tally.add(result, case.room)
    return {finding.kind: finding for finding in tally.findings()}


def write_rooms(root, cases):
    """Write the cases as a dataset, in which each room is a picture and a recording of its own."""
    root.mkdir(parents=True)
    rows = {"cases": [], "labels": [], "details": []}
    for room in {case.room for case in cases}:
        (root / f"{room}.jpg").write_bytes(frame_jpeg(room))
    for number, case in enumerate(cases):
        case_id = {"id": f"c{number}"}
        kind = {"choices": case.choices} if case.choices else {"answer_type": "number", "unit": "m"}
        rows["cases"].append(
            case_id | {"image": f"{case.room}.jpg", "question": case.question} | kind
        )
        rows["labels"].append(case_id | {"answer": case.label})
        place = {"recording": f"room{case.room}", "frame_index": 0}
        rows["details"].append(case_id | {"family": case.family, "range_m": case.range_m} | place)
    for name, written in rows.items():
        write_rows(root / f"{name}.jsonl", written)
    return root


def write_replies(path, replies):
    return write_rows(path, [{"id": f"c{n}", "answer": said} for n, said in enumerate(replies)])
