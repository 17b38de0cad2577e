"""Whether a question's final answer was right, by ground truth or by a recording's map."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from groundqa.challenge.boxes import Vector
from groundqa.challenge.judging import judge_prediction
from groundqa.challenge.mapped.scene import MappedScene, read_doubts, read_object_list
from groundqa.challenge.mapped.verdicts import MapVerdict, judge_on_map
from groundqa.challenge.predictions import parse_output
from groundqa.challenge.records import SCOREABLE_TYPES
from groundqa.challenge.scene import DOUBTS_SUFFIX, OBJECT_LIST, doubts_path
from groundqa.challenge.truth import Truth, load_truth
from groundqa.dataset import layout
from groundqa.errors import InputError
from groundqa.files.text import read_lines
from groundqa.ticks.reader import QuestionLog
from groundqa.ticks.report.judged_map import draw_judged_map
from groundqa.ticks.report.overhead import read_clouds

Reference = Truth | MappedScene

NOT_JUDGED = "Not judged"
_WORDING = {
    "correct": ("Correct", "good"),
    "partial": ("Partly correct", "warn"),
    "wrong": ("Wrong", "bad"),
    "wrong_kind": ("Wrong kind of answer", "bad"),
    "unanswered": ("Unanswered", "bad"),
    "right": ("Right", "good"),
    "untold": ("Cannot be told", "warn"),
}
_NOT_OFFLINE = "Instructions cannot be scored offline."
_SCANS_CHECKED = 5
_STRAY_SHARE = 0.15  # of a scan's points, which may be of people and of what was moved


@dataclass(frozen=True)
class TickVerdict:
    label: str
    tone: str  # a colour class of the page
    detail: str
    true_box: tuple[float, ...] | None = None  # as `Output.box`
    map_svg: str | None = None


def load_reference(path: Path) -> tuple[Reference, list[str]]:
    """Read a file of ground truth, an object list or a dataset, with warnings about it."""
    if path.as_posix().endswith(f"/{layout.MAP}"):
        path = path.parents[1]
    if (path / layout.AUDIT).is_dir() or (path / layout.CASES).is_file():
        from groundqa.challenge.mapped.building import scene_of_dataset  # slow to import

        return scene_of_dataset(path.resolve()), []
    if path.is_dir():
        if not (path / OBJECT_LIST).is_file():
            raise InputError(f"{path} is not a dataset and has no {OBJECT_LIST}; give one of them")
        path /= OBJECT_LIST
    if path.name.endswith(DOUBTS_SUFFIX):
        return read_doubts(path), []
    if doubts_path(path).exists():
        return read_object_list(path), []
    _, first_line = next(read_lines(path), (0, "{"))
    if not (first_line[0].isdigit() or first_line[0] == "#"):
        return (truth := load_truth(path)), truth.warnings
    return read_object_list(path), [
        f"{path} came without {doubts_path(path).name}, so any number of objects may be missing "
        "from it and few answers can be told; give that file or the dataset, or for a simulator's "
        "complete list, the truth that `groundqa challenge gt` makes of it"
    ]


def verdict_of(question: QuestionLog, reference: Reference | None) -> TickVerdict | None:
    if reference is None or question.is_exploration:
        return None
    if isinstance(reference, Truth):
        return _by_truth(question, reference)
    return _by_map(question, reference)


def _by_map(question: QuestionLog, scene: MappedScene) -> TickVerdict:
    if question.type not in SCOREABLE_TYPES:
        return TickVerdict(NOT_JUDGED, "muted", _NOT_OFFLINE)
    answer = None
    with suppress(ValueError):
        answer = parse_output(final.raw).answer if (final := question.final_answer) else None
    if answer is None:
        return TickVerdict(*_WORDING["unanswered"], "The log has no count and no box for it.")
    if isinstance(answer, int) != (question.type == "numerical"):
        return TickVerdict(*_WORDING["wrong_kind"], "A count answers only a counting question.")
    path_m = [tick.pose.position for tick in question.ticks if tick.pose]
    if _was_elsewhere(question, path_m, scene):
        reason = (
            "The robot's poses or scans do not fit the map, so it is of another place or frame."
        )
        verdict = MapVerdict("untold", reason)
    else:
        verdict = judge_on_map(scene, question.text, answer, path_m)
    detail = verdict.reason + " No prediction was written, so this is the last tick's answer." * (
        question.prediction is None
    )
    box = None if isinstance(answer, int) else answer
    svg = draw_judged_map(scene, verdict, box, [(x, y) for x, y, _ in path_m])
    return TickVerdict(*_WORDING[verdict.outcome], detail, map_svg=svg)


def _was_elsewhere(question: QuestionLog, path_m: list[Vector], scene: MappedScene) -> bool:
    """Whether the robot drove off the map, or its LiDAR hit things where the map has only air."""
    if not (space := scene.space):
        return False
    if path_m and space.share_over_seen_floor(path_m) < 0.5:
        return True
    scanned = [tick for tick in question.ticks if "registered" in tick.cloud_paths]
    sample = scanned[:: len(scanned) // _SCANS_CHECKED + 1]
    points_m = [np.empty((0, 3)), *(read_clouds(question, tick).lidar[:, :3] for tick in sample)]
    return space.share_in_the_open(np.vstack(points_m)) > _STRAY_SHARE


def _by_truth(question: QuestionLog, truth: Truth) -> TickVerdict:
    """As `groundqa challenge score` would judge it."""
    prediction, answer = question.prediction, question.final_answer
    scene = (prediction.scene if prediction else "") or question.session.scene or None
    judgement = judge_prediction(truth, question.text, answer.raw if answer else None, scene)
    if judgement is None:
        return TickVerdict(NOT_JUDGED, "muted", _why_not_judged(question, truth, scene))
    label, tone = _WORDING[judgement.status]
    detail = f"The truth is {judgement.expected}."
    if judgement.iou is not None:
        detail += f" IoU {judgement.iou:.2f}."
    if prediction is None and answer is not None and not question.session.is_present:
        detail += " This is the last tick's answer. The submitted one is in the session's folder."
    elif prediction is None and answer is not None:
        label, tone = f"{label}, not submitted", "warn" if tone == "good" else tone
        detail += " Scoring counts a question with no prediction as unanswered."
    else:
        detail += f" Points: {judgement.points} of {judgement.max_points}."
    target = truth.candidates(question.text, scene)[0].answer
    if isinstance(target, int):
        return TickVerdict(label, tone, detail)
    box = target.box
    return TickVerdict(label, tone, detail, (*box.center, *box.size[:2], box.heading_rad))


def _why_not_judged(question: QuestionLog, truth: Truth, scene: str | None) -> str:
    if not truth.candidates(question.text):
        if question.type == "instruction_following":
            return _NOT_OFFLINE
        return "The truth does not have this question."
    if scene:
        return f"The truth has no single answer to this question for the scene {scene}."
    return 'The truth has this question for several scenes; add "scene" to session.json\'s config.'
