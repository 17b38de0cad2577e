"""What formats that keep each image in a file of its own have in common."""

import hashlib
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from groundqa.errors import FrameError, InputError
from groundqa.files.text import read_lines
from groundqa.geometry.transforms import Matrix, Pose, interpolate
from groundqa.sources.contents import RecordingSummary, StreamSummary
from groundqa.sources.pixels import StoredImage
from groundqa.sources.source import FrameSource

MAX_FILE_BYTES = 256 << 20
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")

MAX_ROWS = 5_000_000
MAX_POSE_GAP_S = 0.5

_SEPARATOR = re.compile(r"[\s,;]+")
_POSE_SLACK_S = 0.02  # beyond a trajectory's end or a gap's edge
_FINGERPRINT_FILES, _FINGERPRINT_BYTES = 32, 64 << 10  # of each stream, and of each file


class FolderSource(FrameSource):
    """A recording that is a folder. Files are named relative to it."""

    streams: dict[str, tuple[str, Sequence[str]]]  # each one's kind and files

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

    def _files_in(self, subfolder: str, suffixes: tuple[str, ...]) -> dict[str, str]:
        """By their names without suffix, in the order that puts 2 before 10."""
        files: dict[str, str] = {}
        for name in sorted(os.listdir(self._file(subfolder)), key=_in_natural_order):  # noqa: PTH208
            if name.lower().endswith(suffixes) and not name.startswith("."):
                stem, file = name.rpartition(".")[0], f"{subfolder}/{name}"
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


class Trajectory:
    """A file with one line for each pose: time, x, y, z, and a quaternion with its scalar last."""

    def __init__(self, path: Path) -> None:
        rows = np.fromiter(self._read(path), np.dtype((float, 8)))
        self.rows = np.asarray(rows[np.argsort(rows[:, 0], kind="stable")], np.float64)
        self._times = self.rows[:, 0].copy()

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, ts: float) -> Matrix | None:
        later = int(np.searchsorted(self._times, ts))
        rows = self.rows[max(later - 1, 0) : later + 1].tolist()
        if len(rows) == 2 and 0 < (gap_s := rows[1][0] - rows[0][0]) <= MAX_POSE_GAP_S:
            before, after = (Pose(*row[1:]) for row in rows)
            return interpolate(before, after, (ts - rows[0][0]) / gap_s).matrix()
        near = [row for row in rows if abs(row[0] - ts) <= _POSE_SLACK_S]
        return Pose(*near[0][1:]).matrix() if near else None

    @staticmethod
    def _read(path: Path) -> Iterator[tuple[float, ...]]:
        wanted = "tx ty tz qx qy qz qw"
        for number, ts, rest in timed_rows(path, wanted):
            try:
                values = [float(value) for value in _SEPARATOR.split(rest)]
            except ValueError:
                values = []
            if len(values) != 7:
                raise _bad_line(path, number, wanted)
            if Pose(*values).is_valid:  # trackers write zeros or NaN while they are lost
                if abs(math.hypot(*values[3:]) - 1) > 0.02:
                    raise InputError(f"{path}:{number}: qx qy qz qw is not a unit quaternion")
                yield ts, *values


def timed_rows(path: Path, rest_wanted: str) -> Iterator[tuple[int, float, str]]:
    """Each line's number, its time in seconds and the rest of it. A # starts a comment."""
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    for number, line in read_lines(path):
        if number > MAX_ROWS:
            raise InputError(f"{path} is over the limit of {MAX_ROWS:,} lines")
        if line := re.sub(r"(^|\s)#.*", "", line).strip(" \t,;"):
            first, *rest = _SEPARATOR.split(line, maxsplit=1)
            # Ten digits of seconds last until 2286; more are another unit.
            is_time = re.fullmatch(r"[0-9]{1,10}(\.[0-9]*)?|[0-9](\.[0-9]+)?[eE][-+]0?[0-9]", first)
            if not (is_time and rest) or re.match(r"[0-9]+,[0-9]+[\s;]", line):
                raise _bad_line(path, number, rest_wanted)
            yield number, float(first), rest[0]


def hash_of(*arrays: Matrix) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def _bad_line(path: Path, number: int, rest_wanted: str) -> InputError:
    return InputError(
        f"{path}:{number}: expected a time in seconds and {rest_wanted}, with a point for "
        "decimals; begin any other line with #"
    )


def _in_natural_order(name: str) -> tuple[list[str | float], str]:
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", name)
    return [float(part) if number % 2 else part for number, part in enumerate(parts)], name
