"""From settings to a `Perception`."""

from groundqa.errors import InputError
from groundqa.perception.backend import Backend
from groundqa.perception.disk_cache import DiskCache
from groundqa.perception.protocol import Perception
from groundqa.perception.triton import TritonPerception
from groundqa.settings import Settings
from groundqa_perception.profiles import configured_identity, configured_models

__all__ = ["configured_models", "open_perception"]


def open_perception(settings: Settings) -> Perception:
    """Triton if an address is set, else the engine in this process. Neither starts work yet."""
    backend = TritonPerception(settings.triton_url) if settings.triton_url else _engine(settings)
    if not settings.perception_cache_mb:
        return backend
    return DiskCache(backend, settings.home / "cache", settings.perception_cache_mb << 20)


def _engine(settings: Settings) -> Backend:
    try:
        from groundqa_perception.engine import Engine
    except ImportError as error:
        raise InputError(
            f"running models here needs {error.name}; install the `models` extra, "
            "or set GROUNDQA_TRITON_URL"
        ) from None
    return Engine(configured_identity(settings))
