"""Taking reviewers' verdicts on a dataset's objects, and storing them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from groundqa.dataset import layout
from groundqa.dataset.object_map import read_verdicts, read_voted_map
from groundqa.errors import InputError, refusing_invalid
from groundqa.files import durable
from groundqa.files.text import read_jsonl
from groundqa.mapping.anchors import Anchor, ObjectFinder
from groundqa.mapping.objects import MapObject, RecordingMap
from groundqa.mapping.verdicts import Verdict, standing, verdicts_by_object
from groundqa.spec import ObjectName

MAX_VERDICTS = 100_000


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give an object's id")
    return value


ObjectId = Annotated[int, BeforeValidator(_not_a_truth_value)]


class VerdictRow(BaseModel):
    """What a reviewer says of one object: its `name` (null for none), `same_as`, or `withdraw`.

    `"withdraw": "lapsed"` takes the id that a lapsed verdict is listed under, which is of an
    earlier map. It leaves alone whichever object has that id now.
    """

    model_config = ConfigDict(extra="forbid")

    id: ObjectId
    name: ObjectName | None = None
    same_as: ObjectId | None = None
    withdraw: bool | Literal["lapsed"] = False

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        has_name = self.name is not None or self.model_fields_set == {"id", "name"}
        if has_name + (self.same_as is not None) + bool(self.withdraw) != 1:
            raise ValueError('give one of "name" (null if it is none), "same_as" or "withdraw"')
        if self.same_as == self.id:
            raise ValueError('"same_as" must be another object')
        return self


def read_verdict_rows(path: Path) -> list[VerdictRow]:
    rows = []
    for line, row in read_jsonl(path):
        with refusing_invalid(f"{path}:{line}"):
            rows.append(VerdictRow.model_validate(row))
        if len(rows) > MAX_VERDICTS:
            raise InputError(f"{path} is over the limit of {MAX_VERDICTS:,} verdicts; split it")
    return rows


def allowed_names(objects: Iterable[MapObject], names: Sequence[str] | None) -> list[str]:
    """What an object may be called. `names` are the run's objects, if it had a list of them."""
    return sorted(names or {one.name for one in objects})


def as_verdicts(
    root: Path, rows: Sequence[VerdictRow], names: Sequence[str] | None, reviewer: str | None
) -> list[Verdict]:
    """Check the rows against the map and the allowed names.

    What was said of their objects in an earlier map is withdrawn, so that it never comes back.
    """
    voted = read_voted_map(root)
    objects = {one.id: one for one in voted.objects}
    spellings = {name.casefold(): name for name in allowed_names(objects.values(), names)}

    def anchor(object_id: int, field: str) -> Anchor:
        if object_id not in objects:
            raise InputError(
                f"{root.name} has no object {object_id}; `groundqa objects` lists its ids",
                field=field,
            )
        return Anchor.of(objects[object_id])

    def spelled(name: str) -> str:
        if name.casefold() not in spellings:
            raise InputError(
                f"the models did not look for {name!r}, so others like it would go uncounted; "
                f"give null, or one of: {', '.join(sorted(spellings.values()))}",
                field="name",
            )
        return spellings[name.casefold()]

    given = [
        Verdict(
            id=row.id,
            anchor=anchor(row.id, "id"),
            name=row.name and spelled(row.name),
            same_as=row.same_as,
            same_as_anchor=None if row.same_as is None else anchor(row.same_as, "same_as"),
            is_withdrawn=bool(row.withdraw),
            reviewer=reviewer,
        )
        for row in rows
        if row.withdraw != "lapsed"
    ]
    stored = read_verdicts(root)
    earlier = verdicts_by_object(ObjectFinder(voted), stored)
    replaced = [
        old
        for new in given
        for old in earlier.pop(new.id, ())
        if (old.id, old.anchor) != (new.id, new.anchor)
    ]
    dismissed = _lapsed_under({row.id for row in rows if row.withdraw == "lapsed"}, voted, stored)
    withdrawals = [
        Verdict(id=old.id, anchor=old.anchor, is_withdrawn=True, reviewer=reviewer)
        for old in replaced + dismissed
    ]
    return withdrawals + given


def _lapsed_under(ids: set[int], voted: RecordingMap, stored: list[Verdict]) -> list[Verdict]:
    """The lapsed verdicts with these ids. One that is withdrawn already is no error."""
    if not ids:
        return []
    lapsed = [one.verdict for one in standing(voted, stored).lapsed if one.verdict.id in ids]
    if unknown := ids - {one.id for one in lapsed} - {one.id for one in stored if one.is_withdrawn}:
        raise InputError(
            f"no lapsed verdict has the id {min(unknown)}; `groundqa objects` lists them",
            field="id",
        )
    return lapsed


def add_verdicts(root: Path, verdicts: Sequence[Verdict]) -> None:
    """Call it while holding the dataset, as a run does."""
    if verdicts:
        rows = (one.model_dump() for one in (*read_verdicts(root), *verdicts))
        durable.write_jsonl(root / layout.OBJECT_VERDICTS, rows)
