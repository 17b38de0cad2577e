"""Writes `challenge_gt.jsonl`, and the review file for what the solver leaves open."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from groundqa.challenge import review
from groundqa.challenge.mapped.scene import MappedScene, read_object_list, without_doubts
from groundqa.challenge.mapped.verdicts import solve_on_map
from groundqa.challenge.questions import ChallengeQuestion, load_questions
from groundqa.challenge.scene import (
    DOUBTS_SUFFIX,
    MAP_HEADING,
    OBJECT_LIST,
    ChallengeScene,
    SceneObject,
    load_scene,
)
from groundqa.challenge.solver.solve import Solution, solve
from groundqa.challenge.truth import FORMAT_VERSION, parse_answer
from groundqa.challenge.vla3d import with_vla3d
from groundqa.errors import InputError


@dataclass
class TruthSummary:
    review_path: Path
    scoreable: int
    instructions: int
    answered: list[review.Attempt] = field(default_factory=list)
    overridden: int = 0
    flagged: list[review.Attempt] = field(default_factory=list)
    missing_scenes: list[str] = field(default_factory=list)
    damaged_scenes: list[str] = field(default_factory=list)  # the cause, for each
    warnings: list[str] = field(default_factory=list)


def _load_scenes(
    names: list[str], scenes_dir: Path, vla3d_dir: Path | None, summary: TruthSummary
) -> dict[str, ChallengeScene]:
    scenes = {}
    for name in names:
        try:
            scene = load_scene(scenes_dir, name)
            if scene is None:
                summary.missing_scenes.append(name)
                continue
            scenes[name], warning = (
                with_vla3d(scene, name, vla3d_dir) if vla3d_dir else (scene, None)
            )
        except InputError as error:
            summary.damaged_scenes.append(str(error))
            continue
        summary.warnings += filter(None, [warning])
    if not scenes:
        raise InputError(
            summary.damaged_scenes[0]
            if summary.damaged_scenes
            else f"{scenes_dir} has none of the questions' scenes; it should hold "
            f"{names[0]}.zip or {names[0]}/{OBJECT_LIST}, and so on"
        )
    return scenes


def _as_map(name: str, scene: ChallengeScene, summary: TruthSummary) -> MappedScene | None:
    """None for a list that is complete, as a simulator's is."""
    if scene.mapped_list:
        return read_object_list(scene.mapped_list)
    if not scene.is_from_a_map:
        return None
    summary.warnings.append(
        f"the list of {name} has only a map's sure objects, so few answers can be told; put it in "
        f"a folder with its {DOUBTS_SUFFIX} file, or if you have completed it, write its "
        f"headings of {MAP_HEADING} as 0"
    )
    return without_doubts(scene.objects)


def _overridden(entry: review.Attempt, override: review.Override) -> review.Attempt:
    try:
        answer = parse_answer(entry.question.type, override.answer, entry.scene.objects)
    except ValueError as error:
        raise InputError(f"{override.place}: {error}; correct the answer") from None
    explanation = f"From the overrides file{f': {override.note}' if override.note else ''}."
    if entry.solution.answer not in (None, answer):
        explanation += f" The solver's answer was {entry.solution.answer}."
    return replace(entry, solution=Solution(answer, explanation, {}))


def _truth_row(entry: review.Attempt, scoreable: int) -> dict[str, Any]:
    question, answer = entry.question, entry.solution.answer
    return {
        "scene": question.scene,
        "type": question.type,
        "question": question.text,
        "answer": (
            {"object_id": answer.id, "label": answer.label}
            if isinstance(answer, SceneObject)
            else answer
        ),
        "explanation": entry.solution.explanation,
        "scoreable_questions": scoreable,
        "format_version": FORMAT_VERSION,
        "object_list": entry.scene.lines,
    }


def _refuse_overwriting(output: Path, *inputs: Path | None) -> None:
    if output.is_dir():
        raise InputError(f"{output} is a folder; name a file to write")
    if any(path and path.resolve() == output.resolve() for path in inputs):
        raise InputError(f"{output} is also an input and would be lost; write to another file")


def write_truth(
    questions_path: Path,
    scenes_dir: Path,
    out: Path,
    *,
    vla3d_dir: Path | None = None,
    overrides_path: Path | None = None,
) -> TruthSummary:
    """A scene that is missing or damaged is reported in the summary, and the rest are written."""
    _refuse_overwriting(out, questions_path, overrides_path)
    for folder in filter(None, (scenes_dir, vla3d_dir)):
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder; give the folder that holds the scenes")
    listed = load_questions(questions_path)
    review_path = out.with_name(f"{out.stem}.review.jsonl")
    summary = TruthSummary(review_path, len(listed.scoreable), listed.instructions)
    overrides: dict[ChallengeQuestion, review.Override] = {}
    if overrides_path:
        overrides, summary.warnings = review.load_overrides(overrides_path, listed.scoreable)
    reviewed = list(review.read_overrides(review_path)) if review_path.exists() else []
    names = list(dict.fromkeys(question.scene for question in listed.scoreable))
    scenes = _load_scenes(names, scenes_dir, vla3d_dir, summary)
    maps = {name: _as_map(name, scene, summary) for name, scene in scenes.items()}

    for question in (question for question in listed.scoreable if question.scene in scenes):
        scene = scenes[question.scene]
        if on_map := maps.get(question.scene):
            solution = solve_on_map(on_map, question.text, question.type)
        else:
            solution = solve(scene, question.text, question.type)
        entry = review.Attempt(question, scene, solution)
        if question in overrides:
            entry = _overridden(entry, overrides[question])
            summary.overridden += 1
        if entry.solution.answer is None:
            summary.flagged.append(entry)
        else:
            summary.answered.append(entry)

    flagged = [entry.question for entry in summary.flagged]
    if any(override.questions_among(flagged) for override in reviewed):
        summary.warnings.append(f"{review_path} has answers; pass it as --overrides to use them")
    review.write_review(review_path, summary.flagged, reviewed)
    review.write_rows(out, [_truth_row(entry, summary.scoreable) for entry in summary.answered])
    return summary
