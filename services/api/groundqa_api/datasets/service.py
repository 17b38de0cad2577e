"""Making and deleting datasets: the steps that touch both the database and a folder."""

import shutil
from pathlib import Path
from zipfile import ZipFile

from groundqa import steps
from groundqa.dataset import layout
from groundqa.dataset.cases import iter_cases
from groundqa.dataset.merge import merge_datasets
from groundqa.errors import InputError
from groundqa.files import durable, zips
from groundqa_api.datasets.schemas import MergeRequest
from groundqa_common import datasets
from groundqa_common.db.tables import Dataset, User
from groundqa_common.errors import Conflict
from groundqa_common.web.areas import UserArea, entry, size_on_disk
from groundqa_common.web.dependencies import Resources
from groundqa_common.web.disk import Room, scratch_folder

MAX_ZIP_MEMBERS = 300_000  # about 40,000 generated frames
MAX_ZIP_DEPTH = 32
MAX_EXPANSION = 2  # times the size limit of an upload


def adopt_folders(server: Resources, user: User) -> None:
    """Give a record to each dataset that was copied into the user's area by hand."""
    area = UserArea(server.settings, user)
    folders = [path.parent for path in area.datasets.glob(f"[!.]*/{layout.CASES}")]
    with server.database.read() as session:
        known = datasets.paths_of(session, user)
    if new := [path for path in folders if str(path) not in known and not path.is_symlink()]:
        with area.locked(), server.database.write() as session:
            for path in filter(Path.is_dir, new):  # it may just have been deleted
                datasets.ensure(session, user, path)


def merge(server: Resources, user: User, request: MergeRequest) -> Dataset:
    area = UserArea(server.settings, user)
    target = new_folder(server, user, request.name)
    with scratch_folder(area) as scratch:
        with (
            datasets.reading(server.database, user, request.datasets) as sources,
            datasets.reading(server.database, user, request.test) as test,
        ):
            steps.begin("Checking that there is room")
            Room(server.settings, user).take(sum(map(size_on_disk, {*sources, *test})))
            merge_datasets(sources, scratch / "merged", test)
        return _keep(server, user, scratch / "merged", target)


def unpack(server: Resources, user: User, upload: Path, target: Path) -> Dataset:
    """Make a dataset of a zipped folder, once its cases have been read without a fault."""
    root, most_mb = upload.with_name("unpacked"), MAX_EXPANSION * server.settings.max_upload_mb
    too_large = InputError(
        f"the zip is over the limit of {MAX_ZIP_MEMBERS:,} files or {most_mb:,} MB unpacked; "
        "upload it in parts, and merge those"
    )
    with upload.open("rb") as body, zips.open_zip(body, MAX_ZIP_MEMBERS, too_large) as archive:
        members = _dataset_members(archive)
        size = sum(member.file_size for member, _ in members)
        if size > most_mb << 20 or zips.entry_count(members) > MAX_ZIP_MEMBERS:
            raise too_large
        Room(server.settings, user).take(size)
        for member, parts in steps.counted("Unpacking the files", members):
            zips.extract(archive, member, root.joinpath(*parts))
    try:
        if not sum(1 for _ in iter_cases(root, generated=True)):
            raise InputError(f"{layout.CASES} has no cases; add some")
    except InputError as error:
        raise InputError(str(error).replace(f"{root}/", "")) from None
    return _keep(server, user, root, target)


def new_folder(server: Resources, user: User, name: str) -> Path:
    target = entry(UserArea(server.settings, user).datasets, name.strip())
    with server.database.read() as session:
        if target.exists() or datasets.at_path(session, target):
            raise Conflict(f"you already have a dataset named {target.name}; choose another name")
    return target


def delete(server: Resources, user: User, dataset: Dataset) -> None:
    with UserArea(server.settings, dataset.user).locked():
        steps.begin("Deleting the files")
        with server.database.write() as session:
            datasets.delete(session, datasets.get_controlled(session, user, dataset.id))
        shutil.rmtree(str(dataset.path), ignore_errors=True)


def _keep(server: Resources, user: User, finished: Path, target: Path) -> Dataset:
    with UserArea(server.settings, user).locked():
        new_folder(server, user, target.name).parent.mkdir(exist_ok=True)
        finished.rename(target)
        durable.sync_folder(target.parent)
        with server.database.write() as session:
            return datasets.ensure(session, user, target)


def _dataset_members(archive: ZipFile) -> list[zips.Member]:
    """The files of the zip's one dataset, each with its path in that dataset."""
    files = list(zips.files_of(archive, MAX_ZIP_DEPTH))
    roots = [parts[:-1] for _, parts in files if parts[-1] == layout.CASES]
    if len(roots) != 1:
        raise InputError(f"the zip holds {len(roots)} files named {layout.CASES}; zip one dataset")
    depth = len(roots[0])
    return [(member, parts[depth:]) for member, parts in files if parts[:-1][:depth] == roots[0]]
