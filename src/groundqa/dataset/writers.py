"""Keeping clear of a command that is writing to a dataset's folder."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from groundqa.dataset import layout
from groundqa.errors import InputError

_LOOK_S = 0.5  # another reader holds the lock for a moment, and a writer for its whole run


class BeingWritten(InputError):
    """A run is changing the dataset, so the same request may succeed later."""

    code = "being_written"


@contextmanager
def excluded(root: Path) -> Iterator[None]:
    """Refuse a folder that `groundqa generate` has locked, and keep it out during the block."""
    with ExitStack() as held:
        if (root / layout.AUDIT).is_dir():
            with suppress(OSError):  # a folder that is read-only has no writer
                try:
                    held.enter_context(FileLock(root / layout.WRITER_LOCK, timeout=_LOOK_S))
                except Timeout:
                    raise BeingWritten(
                        f"a `groundqa generate` is writing to {root.name}, or it is being "
                        "relabelled; wait for that, or stop it"
                    ) from None
        yield


def check_idle(root: Path) -> None:
    if (root / layout.WRITER_LOCK).exists():
        with excluded(root):
            pass


def is_half_relabelled(root: Path) -> bool:
    return layout.size_and_time(root, layout.RELABELLING) is not None


def check_relabelled(root: Path) -> None:
    """Refuse lists that may contradict a verdict on an object, or name masks that have changed."""
    if is_half_relabelled(root):
        raise InputError(
            f"the relabelling of {root.name} has not finished; wait for it, or if it was cut "
            "short, finish it on the Objects tab or with `groundqa objects --relabel`"
        )


@contextmanager
def unchanged(roots: Sequence[Path]) -> Iterator[None]:
    """Raise `BeingWritten` if a run writes to one of these datasets during the block."""
    before = [_state(root) for root in roots]

    def check() -> None:
        for root, state in zip(roots, before, strict=True):
            if _state(root) != state:
                raise BeingWritten(f"{root.name} changed while it was read; try again")

    try:
        yield
    except (InputError, OSError):  # perhaps because one file was newer than another
        check()
        raise
    check()


def _state(root: Path) -> object:
    check_idle(root)
    return [layout.size_and_time(root, name) for name in layout.LISTS], layout.complete_frames(root)
