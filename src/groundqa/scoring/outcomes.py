"""How each case came out. Always read afresh from the raw replies."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from groundqa.dataset.balance import LabelValue
from groundqa.files.durable import json_line
from groundqa.scoring import store
from groundqa.scoring.questions import Question, fields_of, read_question
from groundqa.scoring.scorers import Scorer, score_of, scorers_for
from groundqa.scoring.store import ReplySlot, StoredReply

Outcome = Literal["correct", "wrong", "unparsed", "truncated", "errored", "missing"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


class Attempt(BaseModel):
    prompt: str | None  # None for a prediction
    reply: StoredReply | None
    parsed: LabelValue | None
    outcome: Outcome


@dataclass(frozen=True, slots=True, kw_only=True)
class Result(Question):
    outcome: Outcome
    score: float
    parsed: LabelValue | None
    attempts: list[Attempt]  # one for each rotation of the choices

    @property
    def settled(self) -> LabelValue | None:
        """The answer that the model kept to in every rotation, if there is one."""
        return self.parsed if all(a.parsed == self.parsed for a in self.attempts) else None

    @property
    def is_unanswered(self) -> bool:
        """Whether it lacks a reply through no fault of the model's."""
        return self.outcome in ("errored", "missing")

    def json_line(self) -> bytes:
        scored = {"outcome": self.outcome, "score": self.score, "parsed": self.parsed}
        attempts = [attempt.model_dump() for attempt in self.attempts]
        return json_line(self.row() | scored | {"attempts": attempts})


def read_results(folder: Path) -> Iterator[Result]:
    """The results as they were last written."""
    with (folder / store.RESULTS).open("rb") as file:
        for row in map(json.loads, file):
            parsed = row["parsed"]
            yield Result(
                **fields_of(read_question(row)),
                outcome=row["outcome"],
                score=row["score"],
                parsed=(parsed[0], parsed[1]) if isinstance(parsed, list) else parsed,
                attempts=list(map(Attempt.model_validate, row["attempts"])),
            )


def score_cases(folder: Path) -> Iterator[Result]:
    scorers = scorers_for(folder, store.read_manifest(folder).setup)
    for question in store.read_questions(folder):
        scorer = scorers[question.answer.type]
        scored = [
            _attempt(scorer, question, turn, prompt, ReplySlot(folder, question, turn).read())
            for turn, prompt in enumerate(question.prompts)
        ] or [_attempt(scorer, question, 0, None, _predicted(question))]
        attempts = [attempt for attempt, _ in scored]
        # A case is correct only in every rotation. Of its failures, the most telling one counts.
        failures = [attempt for attempt in attempts if attempt.outcome != "correct"]
        deciding = min(failures or attempts, key=lambda attempt: OUTCOMES.index(attempt.outcome))
        yield Result(
            **fields_of(question),
            outcome=deciding.outcome,
            score=min(score for _, score in scored),
            parsed=deciding.parsed,
            attempts=attempts,
        )


def _predicted(question: Question) -> StoredReply | None:
    text = question.prediction
    return None if text is None else StoredReply(id=question.id, text=text)


def _attempt(
    scorer: Scorer, case: Question, rotation: int, prompt: str | None, reply: StoredReply | None
) -> tuple[Attempt, float]:
    parsed = scorer.read(reply, case, rotation) if reply and not reply.error else None
    score = score_of(scorer, parsed, case)
    outcome: Outcome
    if reply is None:
        outcome = "missing"
    elif reply.error:
        outcome = "errored"
    elif parsed is None:
        outcome = "truncated" if reply.truncated else "unparsed"
    else:
        outcome = "correct" if score >= scorer.correct_from else "wrong"
    return Attempt(prompt=prompt, reply=reply, parsed=parsed, outcome=outcome), score
