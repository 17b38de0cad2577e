"""Naming and placing an export: it appears whole or not at all, and replaces nothing."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from shutil import move

from groundqa.chat.points import CONVENTIONS, PointFormat
from groundqa.dataset.cases import Case
from groundqa.dataset.exports.hugging_face import hugging_face_files
from groundqa.dataset.exports.json_formats import inspect_files, llava_files
from groundqa.dataset.exports.selection import File, Selection, Splits, SpooledCases
from groundqa.dataset.exports.vlmevalkit import vlmevalkit_files, vlmevalkit_unfit
from groundqa.errors import InputError
from groundqa.files.drafts import draft_folder
from groundqa.files.durable import sync_folder, write_draft


@dataclass(frozen=True)
class _Indexed:
    """A format that holds one split in an index file, with or without a folder of images."""

    files: Callable[[Selection, SpooledCases, str, str], Iterator[File]]  # given those two names
    index: str  # its name if the output is a folder
    has_image_folder: bool = True
    unfit: Callable[[Case], str | None] = lambda case: None


_INDEXED = {
    "inspect": _Indexed(inspect_files, "samples.jsonl"),
    "vlmevalkit": _Indexed(vlmevalkit_files, "dataset.tsv", False, vlmevalkit_unfit),
    "llava": _Indexed(llava_files, "conversations.json"),
}
FORMATS = ("hf", *_INDEXED)
_FOR_TRAINING = ("hf", "llava")


def export(
    dataset: str | os.PathLike[str],
    format: str,
    output: str | os.PathLike[str],
    *,
    split: str | None = None,
    license: str | None = None,
    generated_labels: bool = False,
    points: PointFormat = "pixels",
    worked_answers: bool = False,
) -> list[Path]:
    """Write a dataset for another tool, as `groundqa export` does, and return the paths to load."""
    for key, value, known in (("format", format, FORMATS), ("points", points, CONVENTIONS)):
        if value not in known:
            raise InputError(f"{key} must be one of {', '.join(known)}, not {value!r}", field=key)
    root = Path(dataset).expanduser()
    selection = Selection(root, split, generated_labels, license, points, worked_answers)
    paths = export_dataset(selection, format, Path(output).expanduser().absolute())
    if selection.left_out or selection.unassigned:
        warnings.warn(" ".join(selection.notes()), stacklevel=2)
    return paths


def export_name(dataset_name: str, selection: Selection, target: str) -> str:
    """What to call an export's folder or zip, as in `lab-test-llava`."""
    kind = f"{target}-worked" if selection.worked_answers else target
    return re.sub(r"[^\w.]+", "-", f"{dataset_name[:100]}-{(selection.split or '')[:50]}-{kind}")


def export_files(selection: Selection, target: str) -> Iterator[File]:
    """The files of an export's folder. Every case is checked before the first file is made."""
    _check_format(selection, target)
    with selection.divided(_unfit(target)) as splits:
        yield from _folder_files(selection, splits, target)


def export_dataset(selection: Selection, target: str, output: Path) -> list[Path]:
    """Write an export, and return the paths to give to the other tool."""
    _check_format(selection, target)
    if target in _INDEXED and output.suffix.lower() in (".json", ".jsonl", ".tsv"):
        return _export_as_files(selection, _INDEXED[target], target, output)
    if not output.is_dir() or any(output.iterdir()):
        _refuse_to_replace([output])
    with selection.divided(_unfit(target)) as splits:
        _place(_folder_files(selection, splits, target), output, staged_in=output.parent)
    return [output] if target == "hf" else [output / s / _INDEXED[target].index for s in splits]


def _check_format(selection: Selection, target: str) -> None:
    if selection.worked_answers and target not in _FOR_TRAINING:
        raise InputError(
            f"{target} is for evaluating, and holds no worked answers; choose hf or llava",
            field="worked_answers",
        )


def _unfit(target: str) -> Callable[[Case], str | None]:
    return _INDEXED[target].unfit if target in _INDEXED else lambda case: None


def _folder_files(selection: Selection, splits: Splits, target: str) -> Iterator[File]:
    if target == "hf":
        yield from hugging_face_files(selection, splits)
        return
    chosen = _INDEXED[target]
    for split, cases in splits.items():
        for path, content in chosen.files(selection, cases, chosen.index, "images"):
            yield f"{split}/{path}" if split else path, content


def _export_as_files(
    selection: Selection, chosen: _Indexed, target: str, output: Path
) -> list[Path]:
    if output.suffix.lower() != (suffix := Path(chosen.index).suffix):
        raise InputError(f"{target} is read from a {suffix} file; name one, or a folder")
    with selection.divided(chosen.unfit) as splits:
        indexes = [output.with_stem(f"{output.stem}-{s}") if s else output for s in splits]
        folders = [index.with_name(f"{index.stem}-images") for index in indexes]
        _refuse_to_replace(indexes + folders * chosen.has_image_folder)
        files = (
            file
            for cases, index, folder in zip(splits.values(), indexes, folders, strict=True)
            for file in chosen.files(selection, cases, index.name, folder.name)
        )
        _place(files, output.parent, staged_in=output.parent)
    return indexes


def _refuse_to_replace(paths: list[Path]) -> None:
    for path in filter(os.path.lexists, paths):
        raise InputError(f"{path} already exists; remove it, or give another --output")


def _place(files: Iterable[File], folder: Path, staged_in: Path) -> None:
    with draft_folder(staged_in, "export") as staging:
        write_draft(staging, files)
        folder.mkdir(exist_ok=True)
        for path in sorted(staging.iterdir(), key=Path.is_file):  # an index comes last
            move(path, folder / path.name)
    sync_folder(folder)
