"""`groundqa generate` in this process: its progress, its summary and its dry run."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import typer

from groundqa.generation.forecast import forecast
from groundqa.generation.local import generate, plan_locally
from groundqa.generation.plan import RunPlan
from groundqa.perception.protocol import ModelSet, Perception
from groundqa.settings import Settings
from groundqa.spec import RunSpec
from groundqa_cli.progress import rough_duration, showing_stages, showing_steps
from groundqa_cli.summary import print_summary
from groundqa_cli.terminal import print_json, say, stderr, warn
from groundqa_perception.connect import expected_identity, open_perception


def generate_and_print(
    spec: RunSpec, settings: Settings, spec_folder: Path | None, *, as_json: bool
) -> None:
    perception = open_perception(settings)
    plan = _plan_and_warn(spec, settings, perception.models, spec_folder)
    plan = _with_names(plan, perception)
    with showing_stages() as show:
        outcome = generate(plan, perception, settings, show)
    if as_json:
        counts = {"frames_made": outcome.made, "frames_resumed": outcome.resumed}
        print_json(_outline(plan) | counts | outcome.summary.model_dump())
    else:
        if outcome.resumed:
            say(f"Resumed: {outcome.resumed} of these frames were already complete")
        print_summary(outcome.summary, plan.output)
    if not (outcome.made or outcome.resumed) or outcome.summary.why_no_questions:
        raise typer.Exit(1)


def print_forecast(
    spec: RunSpec, settings: Settings, spec_folder: Path | None, *, as_json: bool
) -> None:
    identity = cache(lambda: expected_identity(settings))
    plan = _plan_and_warn(spec, settings, lambda: identity().models, spec_folder)
    expected = forecast(plan, identity().detector_traits)
    if as_json:
        print_json(_outline(plan) | expected.model_dump())
        return
    say(
        f"Frames: {expected.frame_count}, from {expected.first_frame} to {expected.last_frame} "
        f"in steps of {expected.stride}; {expected.already_complete} already complete"
    )
    if spec.distinct_views:
        total = expected.frame_count + expected.frames_left_out
        say(f"Distinct views: {expected.frame_count} of {total} frames are kept")
    if plan.awaits_names:
        say("Author: the names will be found in the recording; `inspect --names` shows them")
    else:
        say(f"Author: {plan.spec.author_model or ', '.join(plan.spec.objects or ()) or 'none'}")
    say(f"Range edges: {', '.join(f'{edge_m:g}' for edge_m in expected.range_edges_m)} m")
    for model, host in plan.picture_hosts.items():
        say(f"Pictures would be sent to {host}, for the model {model}")
    calls = ", ".join(f"{model} {count}" for model, count in expected.model_calls.items())
    say(f"Expected model calls: {calls or 'none'}")
    say(f"Expected time: about {rough_duration(expected.seconds)}, {expected.seconds_basis}")
    if expected.may_need_less:
        say("That is an upper bound: frames that others cover will need no model")
    if expected.cloud_reach_m is None:
        warn("No sampled frame has points in view, so expect image-only questions")
    else:
        say(f"The cloud reaches about {expected.cloud_reach_m:g} m")
        for bucket in expected.unreachable_buckets:
            warn(f'The cloud cannot reach the range bucket "{bucket}"; lower --range-edges')
    say(f"Dataset: {plan.output} (nothing was written)")


def _outline(plan: RunPlan) -> dict[str, object]:
    return {"output": str(plan.output), "warnings": plan.warnings}


def _with_names(plan: RunPlan, perception: Perception) -> RunPlan:
    if not plan.awaits_names:
        return plan
    with showing_steps():
        named = plan.with_names(perception)
    for warning in named.warnings[len(plan.warnings) :]:
        warn(warning)
    if named.spec.objects:
        stderr.print(f"Found: {', '.join(named.spec.objects)}", soft_wrap=True)
    return named


def _plan_and_warn(
    spec: RunSpec, settings: Settings, models: Callable[[], ModelSet], spec_folder: Path | None
) -> RunPlan:
    plan = plan_locally(spec, settings, models, spec_folder)
    for warning in plan.warnings:
        warn(warning)
    return plan
