"""Checking that a path in a dataset's lists leads to a file of that dataset."""

import os
import posixpath
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG

PathCheck = Callable[[str], str | None]  # says what is wrong with a path in the dataset

_OUTSIDE = "lies outside the dataset; move it in and give a relative path"


def spelling_fault(path: str) -> str | None:
    """What is wrong with a path, as far as its text shows."""
    is_outside = posixpath.normpath(path).partition("/")[0] in ("", "..") or "\0" in path
    return _OUTSIDE if is_outside else None


def real_path_finder(root: Path) -> Callable[[str], str | None]:
    """A function that follows a path's links, and gives the result if it is inside the dataset.

    Paths are text and relative to the dataset, since pathlib would take most of a reading's time.
    """
    real_root = root.resolve()

    def resolved(path: str) -> str | None:
        found = (real_root / path).resolve()
        is_inside = not Path(path).is_absolute() and found.is_relative_to(real_root)
        return found.relative_to(real_root).as_posix() if is_inside else None

    is_plain_folder = lru_cache(maxsize=64)(lambda folder: resolved(folder) == (folder or "."))

    def real_path(path: str) -> str | None:
        """Raises FileNotFoundError if it leads to no file."""
        with suppress(FileNotFoundError, NotADirectoryError):
            is_plain = not path.startswith("/") and is_plain_folder(path.rpartition("/")[0])
            if is_plain and S_ISREG(os.lstat(f"{real_root}/{path}").st_mode):
                return path
        if (real := resolved(path)) and not (real_root / real).is_file():
            raise FileNotFoundError(path)
        return real

    return real_path


def file_check(root: Path) -> PathCheck:
    real_path = real_path_finder(root)

    def fault(path: str) -> str | None:
        try:
            return None if real_path(path) else _OUTSIDE
        except FileNotFoundError:
            return "is missing; restore it or remove the case"
        except (OSError, RuntimeError, ValueError):
            return "is not a usable path; correct it"

    return fault
