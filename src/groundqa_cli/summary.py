"""What a finished run prints."""

from pathlib import Path

from rich.table import Column

from groundqa.dataset.balance import MIN_INFORMATIVE
from groundqa.dataset.summary import BoxAccount, PlaceSplit, RunSummary
from groundqa_cli.terminal import print_table, say, warn

_FAILURES_SHOWN = 5
_NAMES_SHOWN = 64
_DOUBTS_SHOWN = 3


def _print_counts(title: str, counts: dict[str, int]) -> None:
    if counts:
        rows = ((f"  {name}", count) for name, count in counts.items())
        print_table([Column(title, min_width=34), Column(justify="right")], rows)


def _print_boxes(boxes: dict[str, BoxAccount]) -> None:
    rows = []
    for name in sorted(boxes, key=lambda name: -boxes[name].kept)[:_NAMES_SHOWN]:
        kept, doubts = boxes[name].kept, list(boxes[name].not_kept.items())
        reasons = [f"{doubt} ({count})" for doubt, count in doubts[:_DOUBTS_SHOWN]]
        if rest := sum(count for _, count in doubts[_DOUBTS_SHOWN:]):
            reasons.append(f"other reasons ({rest})")
        why = "; ".join(reasons) if kept or reasons else "the detector found none"
        rows.append((f"  {name}", kept, why))
    if rows:
        print_table(["Boxes", Column("Kept", justify="right"), "Not kept"], rows)


def _print_informative(count: int | None) -> None:
    if count is None:
        return
    say(f"Informative cases, whose question gets different answers: {count}")
    if count < MIN_INFORMATIVE:
        warn(f"Ranking models takes at least {MIN_INFORMATIVE}; add frames that show other views")


def print_split(split: PlaceSplit) -> None:
    if split.problem:
        warn(f"It cannot be split by place: {split.problem}")
    else:
        say(
            f"Split by place: train has {split.train} cases and test has {split.test}; "
            f"{split.between} show both sides, and are in neither"
        )


def print_summary(summary: RunSummary, output: Path) -> None:
    say(
        f"{summary.frame_count} frames: {summary.accepted_question_count} questions accepted, "
        f"{summary.rejected_question_count} rejected"
    )
    if summary.twin_count:
        say(f"{summary.twin_count} of the accepted ones are mirrored twins of others")
    _print_counts("Accepted", {name: row.case_count for name, row in summary.families.items()})
    _print_counts("Rejected", summary.rejections)
    if sum(summary.skipped_frames.values()) < summary.frame_count:  # or no detector has looked
        _print_boxes(summary.boxes)
    _print_counts("Frames skipped", summary.skipped_frames)
    if summary.frames_without_cloud:
        warn(
            f"{summary.frames_without_cloud} of the frames had no usable cloud and got image-only "
            "questions; `groundqa inspect --frame N` says why"
        )
    if failed := summary.failed_frames:
        warn(f"{len(failed)} failed; audit/run.json lists them, and running again retries them")
        for index, cause in list(failed.items())[:_FAILURES_SHOWN]:
            warn(f"  frame {index}: {cause}")
    if lapsed := summary.lapsed_verdicts:
        warn(f"{lapsed} verdicts on objects no longer apply; `groundqa objects` lists them")
    if summary.why_no_questions:
        warn(f"No questions: {summary.why_no_questions}")
    else:
        say(f"Balanced split: {summary.balanced.case_count} cases")
        _print_informative(summary.full.informative)
    if summary.place_split:
        print_split(summary.place_split)
    say(f"Dataset: {output}")
