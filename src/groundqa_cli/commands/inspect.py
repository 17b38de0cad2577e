"""`groundqa inspect`: what a recording holds, and whether its calibration is right."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from groundqa.errors import FrameError, InputError, refusing_invalid
from groundqa.files.images import write_picture
from groundqa.settings import Settings
from groundqa.sources.contents import RecordingSummary
from groundqa.sources.locate import locate_file, locate_recording, with_files_located
from groundqa.sources.overlay import draw_overlay
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.sources.summary import FrameSummary, frame_problem, summarise, summarise_frame
from groundqa_cli.recording_flags import with_recording_flags
from groundqa_cli.terminal import JsonFlag, print_columns, print_json, printable, say

app = typer.Typer()

_MAX_OTHER_STREAMS = 10


@app.command()
@with_recording_flags
def inspect(
    recording: Annotated[str, typer.Argument(help="A path, or a name in the recording folders.")],
    frame: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Also describe this frame.")
    ] = None,
    overlay: Annotated[
        Path | None,
        typer.Option(metavar="OUT.jpg", help="Draw the cloud on the frame (by default frame 0)."),
    ] = None,
    names: Annotated[
        bool, typer.Option("--names", help="Find the objects that it shows. This runs models.")
    ] = False,
    crops: Annotated[
        Path | None, typer.Option(metavar="OUT.jpg", help="Find them, and draw a crop of each.")
    ] = None,
    *,
    reading: dict[str, Any],
    as_json: JsonFlag = False,
) -> None:
    """Summarise a recording, and name what is missing or suspicious in it."""
    for flag, file in (("--overlay", overlay), ("--crops", crops)):
        if file and file.suffix.lower() not in (".jpg", ".jpeg", ".png"):
            raise InputError(f"{flag} writes a picture, so {file.name} must end in .jpg or .png")
    folders = Settings.from_env().recording_folders
    path = locate_recording(recording, folders)
    with refusing_invalid():
        given = RecordingOptions.model_validate(reading)
    options = with_files_located(given, lambda name: locate_file(name, folders))
    summary = summarise(path, options)
    detail = None
    if frame is not None or overlay:
        detail = _inspect_frame(path, options, frame or 0, overlay)
        problem = frame_problem(detail)
        if problem and not any(problem in known for known in summary.problems):
            summary.problems.append(f"frame {detail.frame}: {problem}")
    if not as_json:
        _print(summary, detail, overlay)
    found = _find_names(path, options, crops) if names or crops else None
    if as_json:
        named = {} if found is None else {"names": found}
        print_json(asdict(summary) | (asdict(detail) if detail else {}) | named)
    elif found is not None:
        _print_names(found, crops)


def _find_names(path: Path, options: RecordingOptions, crops: Path | None) -> list[dict[str, Any]]:
    from groundqa.observation.finding import find_names
    from groundqa.reports.name_sheet import draw_name_sheet
    from groundqa_cli.progress import showing_steps
    from groundqa_perception.connect import open_perception

    with showing_steps():
        found = find_names(open_source(path, options), open_perception(Settings.from_env()))
    if crops and found:
        write_picture(crops, draw_name_sheet(found))
    return [{"name": one.name, "frame": one.frame_index} for one in found]


def _print_names(found: list[dict[str, Any]], crops: Path | None) -> None:
    say("")
    if not found:
        say("The models are sure of no everyday object in it. Name yours with --objects.")
        return
    print_columns([("name", "frame"), *((one["name"], str(one["frame"])) for one in found)], "<")
    if crops:
        say(f"crops: {crops}")
    say(f"To ask about these: --objects '{','.join(one['name'] for one in found)}'")


def _inspect_frame(
    path: Path, options: RecordingOptions, index: int, overlay: Path | None
) -> FrameSummary:
    try:
        frame = open_source(path, options).load(index)
    except FrameError as error:
        raise InputError(f"frame {index}: {error}") from None
    if overlay:
        write_picture(overlay, draw_overlay(frame))
    return summarise_frame(frame)


def _print(summary: RecordingSummary, frame: FrameSummary | None, overlay: Path | None) -> None:
    say(summary.recording)
    frames = f"{summary.frame_count:,} frame{'' if summary.frame_count == 1 else 's'}"
    duration = f" over {summary.duration_s:,.1f} s" if summary.duration_s else ""
    say(f"{summary.format}, {frames}{duration}")
    say("")
    _print_streams(summary)
    say("")
    if frame:
        _print_frame(frame)
        if overlay:
            say(f"overlay: {overlay}")
        say("")
    for note in summary.notes:
        say(f"note: {note}")
    for problem in summary.problems:
        say(f"problem: {problem}", style="yellow")
    if not summary.problems:
        say("No problems found." + ("" if overlay else " Check the calibration with --overlay."))


def _print_streams(summary: RecordingSummary) -> None:
    """In plain columns that never wrap, so that a topic's name can be copied."""
    shown = {name: each for name, each in summary.streams.items() if each.kind != "other"}
    others = {name: each for name, each in summary.streams.items() if name not in shown}
    if len(others) <= _MAX_OTHER_STREAMS:
        shown, others = summary.streams, {}
    rows = [("stream", "type", "messages", "used", "first message")] + [
        (
            printable(name),
            printable(each.message_type.rpartition("/")[2]),
            f"{each.message_count:,}",
            "yes" if each.is_used else "",
            each.first_message,
        )
        for name, each in shown.items()
    ]
    print_columns(rows, "<<><")
    if others:
        say(f"and {len(others):,} streams of other types, which --json lists")


def _print_frame(frame: FrameSummary) -> None:
    say(f"frame {frame.frame}: {frame.width}x{frame.height} at {frame.image_ts:.3f}")
    if frame.world_from_camera:
        x, y, z = (row[3] for row in frame.world_from_camera[:3])
        say(f"camera: at ({x:z.2f}, {y:z.2f}, {z:z.2f}) m in the world")
    if frame.lidar_ts is not None and frame.camera_from_cloud:
        say(
            f"cloud: {frame.point_count:,} points at {frame.lidar_ts - frame.image_ts:+.3f} s, "
            f"{frame.projected_point_count:,} of them in the image"
        )
        say(f"camera_from_cloud, from {frame.transform_source}:")
        for row in frame.camera_from_cloud:
            say("".join(f"{number:z10.4f}" for number in row))
