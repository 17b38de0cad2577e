"""The tasks that build a dataset: in a scratch folder, which then takes the dataset's name."""

from abc import abstractmethod
from collections import deque
from pathlib import Path
from zipfile import ZipFile

from groundqa import steps
from groundqa.dataset import layout
from groundqa.dataset.cases import iter_cases
from groundqa.dataset.limits import check_limits
from groundqa.dataset.merge import merge_datasets
from groundqa.dataset.object_map import read_verdicts
from groundqa.dataset.reviews import REVIEWS
from groundqa.errors import InputError
from groundqa.files import durable, zips
from groundqa_api.questions.indexing import build_index, needs_building
from groundqa_common import datasets
from groundqa_common.errors import Conflict
from groundqa_common.queue.tasks import Attempt, Task, TaskKind
from groundqa_common.web import uploads
from groundqa_common.web.areas import UserArea, size_on_disk
from groundqa_common.web.disk import reserve, scratch_folder

MAX_ZIP_MEMBERS = 300_000  # about 40,000 generated frames
MAX_ZIP_DEPTH = 32
MAX_EXPANSION = 2  # times the size limit of an upload


class _Build(Task):
    def run(self, attempt: Attempt) -> None:
        area, target = UserArea(attempt.settings, attempt.batch.user), Path(attempt.batch.output)
        if attempt.is_repeat and target.is_dir():  # it was killed just after the rename
            return
        with scratch_folder(area) as scratch:
            self._write(attempt, draft := scratch / "dataset")
            if needs_building(draft):  # so that a dataset that is ready opens at once
                build_index(draft)
            with area.locked():
                attempt.check_is_held()
                if not target.exists():
                    target.parent.mkdir(exist_ok=True)
                    draft.rename(target)
                    durable.sync_folder(target.parent)
                elif not attempt.is_repeat:
                    raise Conflict(
                        f"a folder named {target.name} has appeared; choose another name"
                    )

    @abstractmethod
    def _write(self, attempt: Attempt, draft: Path) -> None:
        """Write the dataset as `draft`, having reserved the room in its scratch folder."""


class Merge(_Build):
    """If a source is extended meanwhile, the merge waits for that run and starts again."""

    kind = TaskKind.merge

    datasets: list[str]
    test: list[str]

    def _write(self, attempt: Attempt, draft: Path) -> None:
        database, owner = attempt.database, attempt.batch.user
        with (
            datasets.reading(database, owner, self.datasets) as sources,
            datasets.reading(database, owner, self.test) as test,
        ):
            steps.begin("Checking that there is room")
            size = sum(map(size_on_disk, {*sources, *test}))
            reserve(attempt.settings, owner, draft.parent, size)
            merge_datasets(sources, draft, test)


class DatasetUpload(_Build):
    """A zipped folder becomes a dataset once its cases and reviews are read without a fault."""

    kind = TaskKind.dataset_upload

    def _write(self, attempt: Attempt, draft: Path) -> None:
        most_mb = MAX_EXPANSION * attempt.settings.max_upload_mb
        too_large = InputError(
            f"the zip is over the limit of {MAX_ZIP_MEMBERS:,} files or {most_mb:,} MB unpacked; "
            "upload it in parts, and merge those"
        )
        with (
            uploads.body_of(attempt.settings, attempt.batch).open("rb") as body,
            zips.open_zip(body, MAX_ZIP_MEMBERS, too_large) as archive,
        ):
            members = _dataset_members(archive)
            size = sum(member.file_size for member, _ in members)
            if size > most_mb << 20 or zips.entry_count(members) > MAX_ZIP_MEMBERS:
                raise too_large
            check_limits(archive, members)
            reserve(attempt.settings, attempt.batch.user, draft.parent, size)
            for member, parts in steps.counted("Unpacking the files", members):
                zips.extract(archive, member, draft.joinpath(*parts))
        try:
            if not sum(1 for _ in iter_cases(draft, generated=True)):
                raise InputError(f"{layout.CASES} has no cases; add some")
            _check_reviews(draft)
        except InputError as error:
            raise InputError(str(error).replace(f"{draft}/", "")) from None


def _check_reviews(root: Path) -> None:
    """Every page and every evaluation reads them, and nobody could mend them on the server."""
    read_verdicts(root)
    if (root / REVIEWS).exists():
        deque(iter_cases(root), maxlen=0)


def _dataset_members(archive: ZipFile) -> list[zips.Member]:
    """The files of the zip's one dataset, each with its path in that dataset."""
    files = list(zips.files_of(archive, MAX_ZIP_DEPTH))
    roots = [parts[:-1] for _, parts in files if parts[-1] == layout.CASES]
    if len(roots) != 1:
        raise InputError(f"the zip holds {len(roots)} files named {layout.CASES}; zip one dataset")
    depth = len(roots[0])
    return [(member, parts[depth:]) for member, parts in files if parts[:-1][:depth] == roots[0]]
