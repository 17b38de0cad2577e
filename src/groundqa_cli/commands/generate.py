"""`groundqa generate`: its flags, and the choice of where the run happens."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from groundqa.errors import InputError
from groundqa_cli.recording_flags import with_recording_flags
from groundqa_cli.terminal import JsonFlag

if TYPE_CHECKING:
    from groundqa.spec import RunSpec

app = typer.Typer()


@app.command()
@with_recording_flags
def generate(
    spec: Annotated[
        Path | None,
        Option(metavar="FILE", help="A JSON or YAML spec, in place of the flags below."),
    ] = None,
    recording: Annotated[str | None, Option(help="A recording's path or name.")] = None,
    start_index: Annotated[int | None, Option(help="The first frame.  [default: 0]")] = None,
    stop_index: Annotated[
        int | None, Option(help="Stop before this frame.  [default: the end]")
    ] = None,
    stride: Annotated[int | None, Option(help="Take every Nth frame.  [default: 1]")] = None,
    distinct_views: Annotated[
        bool, Option("--distinct-views", help="Leave out frames that add no new view.")
    ] = False,
    observe_all: Annotated[
        bool, Option("--observe-all", help="Show the models even frames that others cover.")
    ] = False,
    no_map: Annotated[
        bool, Option("--no-map", help="Judge each frame alone, even where there are poses.")
    ] = False,
    no_twins: Annotated[
        bool, Option("--no-twins", help="Add no mirrored twins of sides, turns and points.")
    ] = False,
    test_share: Annotated[
        float | None, Option(help="Split into train and test by place, holding out this share.")
    ] = None,
    question_mode: Annotated[str | None, Option(help="constrained (default) or agentic.")] = None,
    objects: Annotated[
        str | None,
        Option(metavar="A,B", help="Ask about these.  [default: those found in the recording]"),
    ] = None,
    families: Annotated[
        str | None,
        Option(metavar="A,B", help="Names, or views or all.  [default: the first seven]"),
    ] = None,
    robot_width: Annotated[
        float | None, Option(metavar="M", help="For clear_path, in meters.  [default: 0.6]")
    ] = None,
    robot_height: Annotated[
        float | None, Option(metavar="M", help="For clear_path, in meters.  [default: 0.5]")
    ] = None,
    author_model: Annotated[str | None, Option(help="The model that writes questions.")] = None,
    oracle_model: Annotated[str | None, Option(help="The model that answers agentic ones.")] = None,
    range_edges: Annotated[
        str | None,
        Option(
            metavar="M,M",
            help="Where the range buckets meet, in meters.  [default: 1,2,4, or wider outdoors]",
        ),
    ] = None,
    gates: Annotated[
        str | None, Option(help="careful (default), or literal to skip the extra checks on labels.")
    ] = None,
    min_mask_area_px: Annotated[
        int | None, Option(help="Ignore masks smaller than this.  [default: 128]")
    ] = None,
    min_foreground_points: Annotated[
        int | None, Option(help="The fewest points that measure a mask.  [default: 3]")
    ] = None,
    *,
    reading: dict[str, Any],
    output: Annotated[
        str | None, Option(metavar="DIR", help="The dataset's folder. Give it again to resume.")
    ] = None,
    server: Annotated[
        str | None, Option(metavar="URL", help="Run on this server.  [default: GROUNDQA_SERVER]")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the frames, model calls and the cloud's reach.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Turn a recording into a VQA dataset, in this process or on a server."""
    from groundqa.settings import Settings

    grounding = _given(
        min_mask_area_px=min_mask_area_px, min_foreground_points=min_foreground_points
    )
    flags = _given(
        recording=recording,
        start_index=start_index,
        stop_index=stop_index,
        stride=stride,
        distinct_views=distinct_views or None,
        observe_all=observe_all or None,
        map=False if no_map else None,
        twins=False if no_twins else None,
        test_share=test_share,
        question_mode=question_mode,
        objects=None if objects is None else _items(objects),
        families=None if families is None else _items(families),
        robot=_given(width_m=robot_width, height_m=robot_height) or None,
        author_model=author_model,
        oracle_model=oracle_model,
        range_edges_m=None if range_edges is None else _metres(range_edges),
        gates=gates,
        grounding=grounding or None,
        **reading,
        output=output,
    )
    request, settings = _request(spec, flags), Settings.from_env()
    if dry_run and server:
        raise InputError("--dry-run reads the recording on this machine; leave out --server")
    if not dry_run and (address := server or settings.server):
        from groundqa_cli.remote import submit_and_follow

        submit_and_follow(request, address, as_json=as_json)
    else:
        from groundqa_cli import local

        run = local.print_forecast if dry_run else local.generate_and_print
        run(request, settings, spec.parent if spec else None, as_json=as_json)


def _request(spec: Path | None, flags: dict[str, Any]) -> "RunSpec":
    from groundqa.spec import load_spec, parse_spec

    if spec and flags:
        raise InputError(
            f"--spec cannot be combined with flags; put {', '.join(flags)} in the spec"
        )
    if not spec and "recording" not in flags:
        raise InputError("give --recording or --spec")
    return load_spec(spec) if spec else parse_spec(flags, "flags")


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _items(text: str) -> list[str]:
    return [item for item in text.split(",") if item.strip()]


def _metres(text: str) -> list[float]:
    try:
        return [float(item) for item in _items(text)]
    except ValueError:
        raise InputError(f"--range-edges takes numbers, as in 10,20,40, not {text!r}") from None
