"""What the library needs from the package that runs models, which it may not import.

That package declares each as an entry point of the group `groundqa.providers`:

open_perception(settings) -> Perception
open_local_model(name) -> Answerer
"""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, Literal

from groundqa.errors import InputError

ENTRY_POINT_GROUP = "groundqa.providers"


def provider(name: Literal["open_perception", "open_local_model"]) -> Callable[..., Any]:
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        function: Callable[..., Any] = entry.load()
        return function
    raise InputError(
        f"no installed package provides {name}; install groundqa again, as with `pip install .`"
    )
