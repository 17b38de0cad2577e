"""What `POST /runs` would do with a spec, or all that it would refuse. Nothing is queued."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ValidationError

from groundqa.dataset import layout
from groundqa.dataset.edits import check_unedited
from groundqa.dataset.store import DatasetStore
from groundqa.errors import InputError, first_findings
from groundqa.generation.plan import RunPlan, endpoint_of, with_author
from groundqa.questions.registry import choose_families
from groundqa.sources.distinct import count_distinct, distinct_frames
from groundqa.sources.registry import FILE_KEYS, OPTIONS
from groundqa.spec import RunSpec
from groundqa_api.recordings.service import find_file, find_recording
from groundqa_api.runs.planning import check_frame_limit, plan_on_server
from groundqa_api.runs.service import with_paths
from groundqa_common import datasets
from groundqa_common.db.tables import User
from groundqa_common.queue import batches
from groundqa_common.web.areas import UserArea
from groundqa_common.web.dependencies import Resources

_MAX_FINDINGS = 50
_NO_RECORDING: dict[str, Any] = {"recording": "-"}  # so that the other keys can be checked
_RANGE_KEYS = {"start_index", "stop_index", "stride", "distinct_views"}


class Fault(BaseModel):
    field: str
    message: str


class Outlook(BaseModel):
    dataset: str
    dataset_frames: int  # that it holds now
    shared: bool
    requested_frames: int
    distinct_frames: int | None  # of those, with `distinct_views`
    held_frames: int  # of the run's own, those that the dataset has already
    is_estimate: bool
    picture_hosts: dict[str, str]
    warnings: list[str]  # but for those about the recording alone, which its preview gives


class Forecast(BaseModel):
    errors: list[Fault]
    plan: Outlook | None  # only of a spec with no fault


class _Draft:
    """A spec from which each key is taken as it proves wrong, so that the rest can be checked."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.faults: dict[str, str] = {}
        self._fields = _NO_RECORDING | fields
        if "recording" not in fields:
            self.faults["recording"] = "choose a recording, or upload one"
        try:
            RunSpec.model_validate(self._fields)
        except ValidationError as error:
            for finding in first_findings(error.errors(), _MAX_FINDINGS):
                self.faults.setdefault(finding.field, finding.message)

    @property
    def wrong_keys(self) -> set[str]:
        return {field.partition(".")[0] for field in self.faults}

    @property
    def spec(self) -> RunSpec:
        """What is left, less any key that made sense only beside a wrong one."""
        left_out = self.wrong_keys | (self._fields.keys() - RunSpec.model_fields.keys())
        while True:
            kept = {key: value for key, value in self._fields.items() if key not in left_out}
            try:
                return RunSpec.model_validate(_NO_RECORDING | kept)
            except ValidationError as error:
                left_out |= {str(finding["loc"][0]) for finding in error.errors()}

    @contextmanager
    def checking(self, key: str) -> Iterator[None]:
        """Note a refusal in the block, under `key` unless it blames another."""
        try:
            yield
        except InputError as refusal:
            self.faults.setdefault(refusal.field or key, str(refusal))


def forecast(server: Resources, user: User, fields: dict[str, Any]) -> Forecast:
    draft, area, outlook = _Draft(fields), UserArea(server.settings, user), None
    _check_names(draft, server, area)
    plan = _plan(draft, server, area)
    # Whether the dataset can be extended depends on every key but the choice of frames.
    if plan and draft.wrong_keys <= _RANGE_KEYS:
        with draft.checking("output"):
            outlook = _outlook(server, plan)
    errors = [Fault(field=field, message=message) for field, message in draft.faults.items()]
    return Forecast(errors=errors, plan=None if errors else outlook)


def _check_names(draft: _Draft, server: Resources, area: UserArea) -> None:
    """Look up all that the spec names, which needs no recording opened."""
    spec = draft.spec
    for key in {"recording", *FILE_KEYS} - draft.wrong_keys:
        if name := getattr(spec, key):
            try:
                (find_recording if key == "recording" else find_file)(area, name)
            except InputError:
                draft.faults[key] = f"this server has no {name!r}; choose another, or upload it"
    for key in ("author_model", "oracle_model"):
        if name := getattr(spec, key):
            with draft.checking(key):
                endpoint_of(name, server.settings, on_server=True)
    with draft.checking("author_model"):
        with_author(spec, server.settings)
    with draft.checking("families"):
        choose_families(spec.families)
    if spec.output:
        with draft.checking("output"):
            area.dataset(spec.output)


def _plan(draft: _Draft, server: Resources, area: UserArea) -> RunPlan | None:
    """Plan again without each key that is refused, for as long as that gets any further."""
    while "recording" not in draft.wrong_keys:
        spec, models = draft.spec, server.perception.models_to_pin()
        try:
            placed = with_paths(area, spec)
            return plan_on_server(placed, server.settings, models, compare_views=False)
        except InputError as refusal:
            key = refusal.field or "recording"
            is_given = key in spec.model_fields_set - {"recording"}
            # Otherwise it may only be for want of an option that was taken out.
            if is_given or not draft.wrong_keys & OPTIONS.keys():
                draft.faults.setdefault(key, str(refusal))
            if not is_given:
                break
    return None


def _outlook(server: Resources, plan: RunPlan) -> Outlook:
    with server.database.read() as session:
        batches.check_not_being_written(session, str(plan.output))
        dataset = datasets.at_path(session, plan.output)
    (store := DatasetStore(plan.output)).check_extendable()
    check_unedited(plan.output)
    whole = set(layout.complete_frames(plan.output)) - set(store.check_resumable(plan.identity))
    source, requested = plan.open_unchanged(), plan.requested_indices
    held, distinct, is_estimate = {index for index in whole if index in requested}, None, False
    if plan.spec.distinct_views:
        distinct, is_estimate = count_distinct(source, requested)
        if not is_estimate:
            held &= set(distinct_frames(source, requested))
    check_frame_limit(count := distinct or len(requested), server.settings)
    return Outlook(
        dataset=plan.output.name,
        dataset_frames=len(whole),
        shared=bool(dataset and dataset.shared),
        requested_frames=len(requested),
        distinct_frames=distinct,
        held_frames=min(len(held), count),
        is_estimate=is_estimate,
        picture_hosts=plan.picture_hosts,
        warnings=[warning for warning in plan.warnings if warning not in source.warnings],
    )
