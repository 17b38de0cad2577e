"""What formats that keep each image in a file of its own have in common."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from groundqa.errors import FrameError, InputError
from groundqa.geometry.transforms import Matrix
from groundqa.sources.contents import RecordingSummary, StreamSummary
from groundqa.sources.pixels import StoredImage
from groundqa.sources.source import FrameSource

MAX_FILE_BYTES = 256 << 20
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")

_FINGERPRINT_FILES, _FINGERPRINT_BYTES = 32, 64 << 10  # of each stream, and of each file

Layouts = tuple[tuple[str, ...], ...]


class FolderSource(FrameSource):
    """A recording that is a folder. Files are named relative to it."""

    streams: dict[str, tuple[str, Sequence[str]]]  # each one's kind and files

    @classmethod
    def lacks(cls, folder: Path) -> str | None:
        """What a folder that is almost of this format is missing."""
        return lacking(folder, cls.layouts)

    def describe(self) -> RecordingSummary:
        streams = {
            name: StreamSummary(kind, Path(files[0]).suffix.lstrip("."), len(files), True, files[0])
            for name, (kind, files) in self.streams.items()
            if files
        }
        return RecordingSummary(str(self.path), self.title, self.frame_count, streams=streams)

    def _digest(self) -> str:
        digest = hashlib.sha256()
        for _, files in self.streams.values():
            digest.update(f"{len(files)} ".encode())
            for number in np.linspace(0, len(files) - 1, min(len(files), _FINGERPRINT_FILES)):
                try:
                    digest.update(self._read(files[int(number)], _FINGERPRINT_BYTES))
                except FrameError:
                    digest.update(b"unreadable")
        return digest.hexdigest()

    def _file(self, name: str) -> Path:
        path = Path(os.path.realpath(self.path / name.replace("\0", "")))
        if self.confined and not path.is_relative_to(self.path.resolve()):
            raise InputError(f"{self.path} links to files outside itself; copy them into it")
        return path

    def _existing(self, name: str) -> Path:
        if not (path := self._file(name)).is_file():  # opening a pipe would wait for ever
            raise InputError(f"there is no file {name[:200]} in {self.path.name}")
        return path

    def _files_in(
        self, subfolder: str, suffixes: tuple[str, ...], among: Sequence[str] | None = None
    ) -> dict[str, str]:
        """By their names without suffix, in the order that puts 2 before 10."""
        files: dict[str, str] = {}
        names = os.listdir(self._file(subfolder)) if among is None else among  # noqa: PTH208
        for name in sorted(names, key=_in_natural_order):
            if name.lower().endswith(suffixes) and not name.startswith("."):
                stem, file = name.rpartition(".")[0], f"{subfolder}/{name}".removeprefix("./")
                if files.setdefault(stem, file) != file:
                    raise InputError(f"{self.path} has both {files[stem]} and {file}; keep one")
        if not files:
            raise InputError(f"{self.path / subfolder} holds no {' or '.join(suffixes)} files")
        return files

    def _read(self, name: str, first_bytes: int | None = None) -> bytes:
        try:
            path = self._existing(name)
            if path.stat().st_size > MAX_FILE_BYTES:
                raise FrameError(f"{name} is over the limit of {MAX_FILE_BYTES:,} bytes")
            with path.open("rb") as file:
                return file.read(first_bytes or -1)
        except InputError as error:
            raise FrameError(str(error)) from None
        except OSError as error:
            raise FrameError(f"cannot read {name[:200]}: {error.strerror}") from None

    def _image(self, name: str) -> StoredImage:
        suffix = name.rpartition(".")[2].lower()
        return StoredImage(suffix, memoryview(self._read(name)), is_compressed=True)


def holds_all(folder: Path, layouts: Layouts) -> bool:
    return any(all((folder / name).exists() for name in names) for names in layouts)


def lacking(folder: Path, layouts: Layouts) -> str | None:
    """What a folder that has part of a layout is missing."""
    for names in layouts:
        if held := [name for name in names if (folder / name).exists()]:
            missing = [name for name in names if name not in held]
            return f"it has {held[0]} but no {' or '.join(missing)}"
    return None


def hash_of(*arrays: Matrix) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def _in_natural_order(name: str) -> tuple[list[str | float], str]:
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", name)
    return [float(part) if number % 2 else part for number, part in enumerate(parts)], name
