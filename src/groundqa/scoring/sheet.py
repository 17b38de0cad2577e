"""A score sheet: all that a comparison needs of each case, so that none is scored twice."""

import io
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from groundqa.dataset.places import CLUSTERS
from groundqa.files.durable import write_bytes
from groundqa.questions.abilities import ABILITIES, is_spatial
from groundqa.scoring import store
from groundqa.scoring.outcomes import OUTCOMES
from groundqa.scoring.point_misfit import PointMisfit
from groundqa.scoring.scorers import NumberScorer
from groundqa.scoring.statistics import Floats

VERSION = 1

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

CHOICE, NUMBER, POINT = range(3)
CASE = np.dtype(
    [
        ("identity", "S16"),  # a hash of its id, images, question, choices and label
        ("group", "i4"),  # of the cases whose labels are swapped with its own
        ("type", "i1"),
        ("label", "f8"),  # a choice's position, a number, or the number of a point's target
        ("answer", "f8"),  # as the label, or NaN if there is none or it is a point
        ("tenths", "i1"),  # its score
        ("outcome", "i1"),
        ("family", "i4"),
        ("ability", "i1"),
        ("is_twin", "?"),
        ("has_twin", "?"),
        ("is_own", "?"),  # the evaluated model helped to choose it
        ("point", "i4"),  # its row of `hits`
        ("seat", "i4"),  # its bit in the `hits` of the others in its group
        ("clusters", CLUSTERS),
    ]
)


class Notes(BaseModel):
    """What a sheet holds beside its arrays."""

    version: int = VERSION
    questions_sha256: str
    stamp: str
    saw_dataset: bool  # whether its clusters are from the dataset's maps and pictures
    families: list[str] = []
    point_misfit: PointMisfit | None = None


@dataclass(frozen=True)
class Sheet:
    cases: NDArray[Any]
    hits: NDArray[
        np.uint8
    ]  # (points, answer or label, bits): the targets of its group that it hits
    notes: Notes

    def take(self, rows: Rows | Mask) -> Self:
        return replace(self, cases=self.cases[rows])

    def with_outcome(self, *outcomes: str) -> Mask:
        return np.isin(self.cases["outcome"], [OUTCOMES.index(one) for one in outcomes])

    @property
    def is_point(self) -> Mask:
        return np.asarray(self.cases["type"] == POINT)

    def measures(self) -> dict[str, Mask]:
        """The cases of everything that a verdict can go by: "spatial", "skill" and each ability."""
        spatial = np.array([is_spatial(name) for name in ABILITIES])[self.cases["ability"]]
        return {"spatial": spatial, "skill": np.ones_like(spatial)} | self.abilities()

    def scopes(self) -> dict[tuple[str, str], Mask]:
        """Every set of cases that is reported, by its kind and its name."""
        scopes = {("measure", name): mask for name, mask in self.measures().items()}
        scopes |= {("family", name): mask for name, mask in self.families().items()}
        if (is_twin := self.cases["is_twin"]).any():
            sides = {"originals": ~is_twin, "twinned": self.cases["has_twin"], "twins": is_twin}
            scopes |= {("side", name): mask for name, mask in sides.items() if mask.any()}
        return scopes

    def abilities(self) -> dict[str, Mask]:
        return self._by("ability", ABILITIES)

    def families(self) -> dict[str, Mask]:
        return dict(sorted(self._by("family", self.notes.families).items()))

    def _by(self, column: str, names: Iterable[str]) -> dict[str, Mask]:
        masks = ((name, self.cases[column] == number) for number, name in enumerate(names))
        return {name: mask for name, mask in masks if mask.any()}

    def swapped_scores(self, rows: Rows, others: Rows, *, of_labels: bool = False) -> Floats:
        """What the answers of some of a group's cases earn against the labels of others."""
        cases = self.cases
        given = cases["label" if of_labels else "answer"][rows, None]
        if (kind := cases["type"][rows[0]]) == POINT:
            hits = np.unpackbits(self.hits[cases["point"][rows], int(of_labels)], axis=1)
            return hits[:, cases["seat"][others]].astype(float)
        if kind == NUMBER:
            return NumberScorer().scores(given, cast(Any, cases["label"][others]), None)
        return np.asarray(given == cases["label"][others], float)

    def write(self, folder: Path) -> None:
        content, notes = io.BytesIO(), np.frombuffer(self.notes.model_dump_json().encode(), "u1")
        np.savez(content, cases=self.cases, hits=self.hits, notes=notes)
        write_bytes(folder / store.SHEET, content.getvalue())


def stored_sheet(folder: Path) -> Sheet | None:
    """The sheet as it was last written. A damaged one, or another release's, is as good as none."""
    damaged = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with suppress(*damaged), (folder / store.SHEET).open("rb") as file, np.load(file) as arrays:
        notes = Notes.model_validate_json(arrays["notes"].tobytes())
        if notes.version == VERSION:
            return Sheet(arrays["cases"], arrays["hits"], notes)
    return None


def groups_of(keys: NDArray[Any]) -> list[Rows]:
    """The positions of equal keys, or of equal rows of keys."""
    numbers = np.unique(keys, axis=0, return_inverse=True)[1]
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(keys) else []
