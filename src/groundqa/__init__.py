"""Spatial VQA datasets with measured answers, from robot recordings.

The public Python interface is the names below, `groundqa.plugins` and `groundqa.ticks`. Every
other module is internal and may change between releases.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from groundqa._version import __version__

if TYPE_CHECKING:
    from groundqa.client import Client
    from groundqa.dataset.exports.export import export
    from groundqa.dataset.opening import open_dataset
    from groundqa.evaluation import evaluate
    from groundqa.generation.local import generate_dataset as generate
    from groundqa.scoring.choosing import choose
    from groundqa.scoring.comparison import compare_evaluations as compare
    from groundqa.ticks.replay.run import replay

__all__ = [
    "Client",
    "__version__",
    "choose",
    "compare",
    "evaluate",
    "export",
    "generate",
    "open_dataset",
    "replay",
]

# Imported on demand, so that a robot that only logs ticks loads none of them.
_HOMES = {
    "Client": "groundqa.client:Client",
    "choose": "groundqa.scoring.choosing:choose",
    "compare": "groundqa.scoring.comparison:compare_evaluations",
    "evaluate": "groundqa.evaluation:evaluate",
    "export": "groundqa.dataset.exports.export:export",
    "generate": "groundqa.generation.local:generate_dataset",
    "open_dataset": "groundqa.dataset.opening:open_dataset",
    "replay": "groundqa.ticks.replay.run:replay",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(_HOMES[name])
