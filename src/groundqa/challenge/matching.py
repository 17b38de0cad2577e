"""Pairing predictions with truth, and saying why one has no partner."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path

from groundqa.challenge.predictions import Prediction, ScoredOutput
from groundqa.challenge.records import normalised
from groundqa.challenge.truth import Truth, TruthEntry

# Looking for the closest text compares it with the whole truth, so only the first few get that.
MAX_SUGGESTIONS = 10
_COMPARED_TEXTS = 20
_SAME_QUESTION_SIMILARITY = 0.9


@dataclass(frozen=True)
class Unmatched:
    question: str
    place: str
    cause: str
    closest: str | None = None


@dataclass
class Matches:
    by_entry: dict[TruthEntry, ScoredOutput] = field(default_factory=dict)
    by_file: dict[Path, dict[TruthEntry, ScoredOutput]] = field(default_factory=dict)
    unmatched: list[Unmatched] = field(default_factory=list)
    repeats: int = 0
    paths_ignored: int = 0


def _candidates(truth: Truth, prediction: Prediction) -> list[TruthEntry]:
    candidates = truth.candidates(prediction.question, prediction.scene)
    if len(candidates) < 2:
        return candidates
    # A file or folder named after a scene is only a hint: it settles a tie and excludes nothing.
    path = prediction.path.absolute()
    for name in map(normalised, (path.stem, *reversed(path.parent.parts))):
        if named := [entry for entry in candidates if name and normalised(entry.scene) == name]:
            return named
    return candidates


def _closest_text(truth: Truth, question: str) -> tuple[str, float]:
    words = set(normalised(question).split())

    def shared_share(text: str) -> float:
        others = set(normalised(text).split())
        return len(words & others) / max(len(words | others), 1)

    def similarity(text: str) -> float:
        return difflib.SequenceMatcher(None, normalised(question), normalised(text)).ratio()

    texts = sorted((entry.question for entry in truth.entries), key=shared_share, reverse=True)
    closest = max(texts[:_COMPARED_TEXTS], key=similarity)
    return closest, similarity(closest)


def _explain(truth: Truth, prediction: Prediction, *, suggest: bool) -> Unmatched:
    closest = None
    if elsewhere := truth.candidates(prediction.question):
        scenes = ", ".join(sorted({entry.scene or "no scene" for entry in elsewhere})[:5])
        if truth.candidates(prediction.question, prediction.scene):
            cause = (
                f"the truth has this text more than once ({scenes}); "
                'add "scene" to the line or to the logger\'s config'
            )
        else:
            cause = f"the prediction is for {prediction.scene} and the truth for {scenes}"
    else:
        cause = "the truth does not have this question"
        if suggest:
            closest, similarity = _closest_text(truth, prediction.question)
            if similarity >= _SAME_QUESTION_SIMILARITY:
                cause = "the truth has a question that is worded slightly differently"
    return Unmatched(prediction.question, prediction.place, cause, closest)


def match(truth: Truth, predictions: list[Prediction]) -> Matches:
    """The last answer to a question is the one that counts."""
    matches = Matches()
    unmatched: dict[tuple[str | None, str], Prediction] = {}
    for prediction in predictions:
        candidates = _candidates(truth, prediction)
        is_move = prediction.output.answer is None
        if len(candidates) == 1:
            answered = candidates[0] in matches.by_entry
            matches.repeats += answered
            if not (answered and is_move):
                matches.by_entry[candidates[0]] = prediction.output
                matches.by_file.setdefault(prediction.path, {})[candidates[0]] = prediction.output
        elif is_move:
            matches.paths_ignored += 1
        else:
            unmatched.setdefault((prediction.scene, normalised(prediction.question)), prediction)
    matches.unmatched = [
        _explain(truth, prediction, suggest=position < MAX_SUGGESTIONS)
        for position, prediction in enumerate(unmatched.values())
    ]
    return matches


def why_nothing_matched(matches: Matches) -> str | None:
    """The likely cause, if there were predictions and none of them found its question."""
    if matches.by_entry:
        return None
    if matches.unmatched:
        first = matches.unmatched[0]
        if first.closest is None:
            return f"no prediction matches the truth: {first.cause}"
        return (
            "no prediction matches the truth: the texts differ, so the truth was probably made "
            "for other scenes or from other questions, such as VLA-3D's generated ones; run "
            "`groundqa challenge gt` on the questions that this run was asked"
        )
    if matches.paths_ignored:
        return (
            "no prediction matches the truth: all are waypoint paths, which cannot be scored "
            "offline; give a run of counting or reference questions"
        )
    return None
