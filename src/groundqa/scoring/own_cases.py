"""The cases that a model helped to choose, on which it would have an unfair start."""

from contextlib import suppress
from pathlib import Path
from posixpath import basename, dirname

from groundqa.dataset import layout
from groundqa.dataset.cases import Case
from groundqa.dataset.places import audit_folder
from groundqa.dataset.records import read_record
from groundqa.dataset.summary import RunRecord
from groundqa.errors import InputError
from groundqa.questions.wording import COUNTS
from groundqa.scoring.store import Setup

# A run keeps these labels only where its verifier agrees with them.
_VERIFIED = {("presence", "no"), ("visible_count", COUNTS[0])}


class OwnCases:
    """Knows a model by its name, or by the name that its endpoint gives it."""

    def __init__(self, dataset: Path, setup: Setup) -> None:
        self._dataset, self._names = dataset, _plain_names(setup.model, setup.served_as)
        self._roles: dict[str, tuple[bool, bool]] = {}

    def __contains__(self, case: Case) -> bool:
        if (folder := dirname(case.image)) not in self._roles:
            self._roles[folder] = self._roles_in(folder)
        has_written, has_verified = self._roles[folder]
        return has_written or (has_verified and (case.family, case.answer.value) in _VERIFIED)

    def _roles_in(self, folder: str) -> tuple[bool, bool]:
        """Whether the model was the author or oracle of the run, and whether its verifier."""
        path = audit_folder(self._dataset, folder) / basename(layout.RUN_RECORD)
        with suppress(InputError, OSError):  # another program made these cases
            run = read_record(RunRecord, path).identity
            writers = _plain_names(run.author_model, run.oracle_model, *run.served_as.values())
            verifiers = _plain_names(run.models.verifier if run.gates == "careful" else None)
            return bool(writers & self._names), bool(verifiers & self._names)
        return False, False


def _plain_names(*names: str | None) -> set[str]:
    """Without the `hf:`, the publisher or the revision, which differ between servers."""
    return {
        name.removeprefix("hf:").partition("@")[0].rstrip("/").rpartition("/")[2].casefold()
        for name in names
        if name
    }
