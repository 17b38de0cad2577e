"""The splits that divide a dataset into cases to train on and cases that are held out."""

from pathlib import Path

from groundqa.dataset import layout
from groundqa.dataset.joining import read_twins
from groundqa.files.text import read_lines

TRAIN, TEST = "train", "test"
HELD_OUT = ("val", "validation", TEST)
PARTITIONS = (TRAIN, *HELD_OUT)


def read_partitions(root: Path) -> dict[str, str]:
    """Each listed case's partition, by its id.

    A case that several of them list belongs to the last in `PARTITIONS`, so that nothing held out
    is trained on, and nothing in `test` is tuned on. A twin and its original count as one case.
    """
    paths = {name: layout.split_path(root, name) for name in PARTITIONS}
    own = {id: name for name, path in paths.items() if path.exists() for _, id in read_lines(path)}
    for pair in read_twins(root) if own else ():
        if names := [own[id] for id in pair if id in own]:
            own |= dict.fromkeys(pair, max(names, key=PARTITIONS.index))
    return own
