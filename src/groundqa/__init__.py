"""Spatial VQA datasets with measured answers, from robot recordings.

The public Python interface is `groundqa.Client` and `groundqa.ticks`. Every other module is
internal and may change between releases.
"""

from typing import TYPE_CHECKING, Any

from groundqa._version import __version__

if TYPE_CHECKING:
    from groundqa.client import Client

__all__ = ["Client", "__version__"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that a robot that only logs ticks never loads the HTTP client.
    if name == "Client":
        from groundqa.client import Client

        return Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
