"""Placing an export: it appears whole or not at all, and replaces nothing."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from shutil import move
from tempfile import TemporaryDirectory

from groundqa.dataset.exports.hugging_face import hugging_face_files
from groundqa.dataset.exports.json_formats import inspect_files, llava_files
from groundqa.dataset.exports.selection import File, Selection
from groundqa.dataset.exports.vlmevalkit import vlmevalkit_files
from groundqa.errors import InputError
from groundqa.files.durable import PARTIAL_SUFFIX, replacing, sync_folder


@dataclass(frozen=True)
class _Format:
    files: Callable[[Selection, str, str], Iterator[File]]  # given the index and image folder
    file_name: str  # where the index goes if the output is a folder


FORMATS = {
    "hf": _Format(hugging_face_files, "metadata.jsonl"),
    "inspect": _Format(inspect_files, "samples.jsonl"),
    "vlmevalkit": _Format(vlmevalkit_files, "dataset.tsv"),
    "llava": _Format(llava_files, "conversations.json"),
}


def export_files(selection: Selection, target: str) -> Iterator[File]:
    """The files of an export's folder, each made when it is asked for."""
    return FORMATS[target].files(selection, FORMATS[target].file_name, "images")


def export_dataset(selection: Selection, target: str, output: Path) -> Path:
    """Write an export, and return the path to give to the other tool."""
    chosen = FORMATS[target]
    as_file = target != "hf" and output.suffix.lower() in (".json", ".jsonl", ".tsv")
    if as_file and output.suffix.lower() != (suffix := Path(chosen.file_name).suffix):
        raise InputError(f"{target} is read from a {suffix} file; name one, or a folder")
    image_folder = f"{output.stem}-images" if as_file else "images"
    has_folder_beside = as_file and target != "vlmevalkit"  # its images are in the file
    for path in [output, output.with_name(image_folder)] if has_folder_beside else [output]:
        if os.path.lexists(path) and (as_file or not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} already exists; remove it, or give another --output")
    folder, index_name = (output.parent, output.name) if as_file else (output, chosen.file_name)
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(PARTIAL_SUFFIX, ".", output.parent) as staging:
        for name, content in chosen.files(selection, index_name, image_folder):
            with replacing(Path(staging, name)) as file:
                file.writelines(content)
        folder.mkdir(exist_ok=True)
        for path in sorted(Path(staging).iterdir(), key=Path.is_file):  # the index comes last
            move(path, folder / path.name)
    sync_folder(folder)
    return output if target == "hf" else folder / index_name
