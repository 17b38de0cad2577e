"""`audit/run.json`: what was asked for, what made it, and what came out."""

from collections import Counter
from typing import Annotated, Any

from pydantic import BaseModel, FailFast, Field

from groundqa.dataset import layout
from groundqa.dataset.balance import AnswerTally, informative_count
from groundqa.dataset.identity import RunIdentity
from groundqa.dataset.records import FrameWithoutEvidence
from groundqa.questions.registry import name_objects, over_views, rejection_reasons


class Guessability(BaseModel):
    """What a set of cases gives away. The scores are null where there are no cases."""

    case_count: int
    chance: float | None
    text_only_score: float | None
    informative: int | None = None  # see `informative_count`

    @classmethod
    def of(cls, tally: AnswerTally, family: str | None = None) -> "Guessability":
        rows = [row for row in tally.guesses() if family in (None, row[0].family)]
        total = sum(count for _, count, _ in rows)
        if not total:
            return cls(case_count=0, chance=None, text_only_score=None, informative=0)
        chance = sum(count * prompt.chance for prompt, count, _ in rows) / total
        score = sum(right for _, _, right in rows) / total
        return cls(
            case_count=total,
            chance=round(chance, 4),
            text_only_score=round(score, 4),
            informative=sum(informative_count(tally.answers[prompt]) for prompt, _, _ in rows),
        )


class FamilySummary(Guessability):
    answers_by_object: dict[str, dict[str, int]]
    balanced: Guessability


class BoxAccount(BaseModel):
    """What became of the boxes that the detector gave for one name."""

    kept: int
    not_kept: dict[str, int]  # by reason, the commonest first


class PlaceSplit(BaseModel):
    """A split into `train` and `test` by place: the share asked for, and each side's cases."""

    format_version: int = 1
    test_share: float = Field(gt=0, lt=1)
    train: int = 0
    test: int = 0
    between: int = Field(default=0, description="In neither split, since they show both sides.")
    problem: str | None = Field(default=None, description="Why it could not be split.")


class RunSummary(BaseModel):
    """Counts over every complete frame of the dataset, whichever run made it."""

    frame_count: int
    accepted_question_count: int
    rejected_question_count: int
    rejections: dict[str, int]
    skipped_frames: dict[str, int]
    frames_without_cloud: int
    failed_frames: dict[int, str]
    families: Annotated[dict[str, FamilySummary], FailFast()]
    full: Guessability
    balanced: Guessability
    why_no_questions: str | None
    place_split: PlaceSplit | None = None
    twin_count: int = 0  # of the accepted questions
    lapsed_verdicts: int = 0  # on objects: they are kept, and have no effect on this map
    boxes: Annotated[dict[str, BoxAccount], FailFast()] = {}  # by name


class RunRecord(BaseModel):
    format_version: int = layout.FORMAT_VERSION
    groundqa_version: str
    generation: dict[str, Any]  # the latest request, resolved
    identity: RunIdentity
    warnings: list[str]  # about the recording
    summary: RunSummary


class FrameCounts(BaseModel):
    """Running totals, so that frames need not be held in memory."""

    frames: int = 0
    without_cloud: int = 0
    twins: int = 0
    rejections: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    doubts: dict[str, Counter[str]] = {}  # by name
    answers: dict[str, dict[str, Counter[str]]] = {}  # by family, then by objects

    def add(self, frame: FrameWithoutEvidence) -> None:
        self.frames += 1
        self.without_cloud += frame.cloud is None
        if frame.skip_reason:
            self.skipped[frame.skip_reason] += 1
        for box in () if frame.carried_from else frame.instances:
            if box.doubt:
                self._doubts_of(box.name)[box.doubt] += 1
            else:
                self.kept[box.name] += 1
        for question in frame.questions:
            self.twins += question.twin_of is not None
            if question.answer is None:
                self.rejections[str(question.reason)] += 1
            else:
                # Numbers and points hardly repeat, so they are counted under their type.
                answer = str(question.answer) if question.choices else question.answer_type
                self._answers_to(question.family, ", ".join(question.objects))[answer] += 1

    def update(self, later: "FrameCounts") -> None:
        self.frames += later.frames
        self.without_cloud += later.without_cloud
        self.twins += later.twins
        self.rejections += later.rejections
        self.skipped += later.skipped
        self.kept += later.kept
        for name, doubts in later.doubts.items():
            self._doubts_of(name).update(doubts)
        for family, by_objects in later.answers.items():
            for objects, answers in by_objects.items():
                self._answers_to(family, objects).update(answers)

    def summary(
        self,
        identity: RunIdentity,
        failures: dict[int, str],
        full: AnswerTally,
        balanced: AnswerTally,
    ) -> RunSummary:
        overall = Guessability.of(full)
        return RunSummary(
            frame_count=self.frames,
            accepted_question_count=overall.case_count,
            twin_count=self.twins,
            rejected_question_count=self.rejections.total(),
            rejections=dict(self.rejections.most_common()),
            skipped_frames=dict(self.skipped.most_common()),
            frames_without_cloud=self.without_cloud,
            failed_frames=failures,
            families={
                family: FamilySummary(
                    **Guessability.of(full, family).model_dump(),
                    answers_by_object={name: dict(counts) for name, counts in by_object.items()},
                    balanced=Guessability.of(balanced, family),
                )
                for family, by_object in sorted(self.answers.items())
            },
            full=overall,
            balanced=Guessability.of(balanced),
            why_no_questions=None if overall.case_count else self._why_empty(identity, failures),
            boxes={
                name: BoxAccount(
                    kept=self.kept[name], not_kept=dict(self._doubts_of(name).most_common())
                )
                for name in sorted({*_looked_for(identity), *self.kept, *self.doubts})
            },
        )

    def _doubts_of(self, name: str) -> Counter[str]:
        return self.doubts.setdefault(name, Counter())

    def _answers_to(self, family: str, objects: str) -> Counter[str]:
        return self.answers.setdefault(family, {}).setdefault(objects, Counter())

    def _why_empty(self, identity: RunIdentity, failures: dict[int, str]) -> str:
        if not self.frames:
            if not failures:
                return "the run stopped before any frame was finished; run it again to go on"
            return f"every frame failed, the first because {next(iter(failures.values()))}"
        if self.skipped.total() == self.frames:
            return (
                f"every frame was skipped ({', '.join(self.skipped)}); "
                "choose other frames, or set gates to literal"
            )
        doubts = Counter(
            {(name, why): n for name, counts in self.doubts.items() for why, n in counts.items()}
        )
        if doubts and not self.kept:
            [((name, doubt), _)] = doubts.most_common(1)
            return (
                f"the gates kept none of the detector's {doubts.total()} boxes, most often for "
                f"{name}: {doubt}; try the names that fit better"
            )
        if self.rejections:
            reason, count = self.rejections.most_common(1)[0]
            return (
                f"every question was rejected, {count} of them as `{reason}`. "
                + rejection_reasons().get(reason, "")
            )
        if self.kept and all(map(over_views, identity.families)):
            return (
                "no overlapping views show enough of the map's sure objects; "
                "lower `stride`, or ask about more frames or names"
            )
        if _looked_for(identity) and not self.kept:
            return (
                f"the detector found none of: {', '.join(_looked_for(identity))}; "
                "name objects that are in view"
            )
        if not identity.author_model:
            return "the families proposed no questions; try other frames or other families"
        return f"{identity.author_model} proposed no questions; try other frames or another model"


def _looked_for(identity: RunIdentity) -> list[str]:
    return (identity.objects or []) if name_objects(identity.families) else []
