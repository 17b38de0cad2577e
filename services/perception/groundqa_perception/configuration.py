"""Which models answer, and on what: a preset, changed by `perception.toml` and the settings."""

import logging
import tomllib
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from groundqa.errors import InputError, describe_invalid
from groundqa.files.text import read_text
from groundqa.perception.adapters import Adapter, Encoder
from groundqa.perception.messages import EngineIdentity, ModelRole
from groundqa.perception.protocol import DetectorTraits, ModelSet
from groundqa.settings import Settings
from groundqa_perception import hardware
from groundqa_perception.adapters.built_in import ADAPTERS
from groundqa_perception.weights import local_copy, pinned

_log = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "groundqa.models"
_PRESETS: dict[str, dict[ModelRole, str]] = {
    "cpu": {"detector": "owlvit", "segmenter": "sam2", "verifier": "smolvlm", "namer": "siglip"},
    "gpu": {
        "detector": "moondream",
        "segmenter": "edgetam",
        "verifier": "smolvlm",
        "namer": "siglip",
    },
}
_MAX_FILE_BYTES = 100_000


class _HostSettings(Settings):
    device: Literal["cpu", "cuda"] | None = None
    precision: Literal["fp32", "bf16", "int8"] | None = None


def _is_table(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError('write a table, such as adapter = "owlvit" under [detector]')
    return value


_Table = Annotated[dict[str, Any], BeforeValidator(_is_table)]


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    detector: _Table = {}
    segmenter: _Table = {}
    verifier: _Table = {}
    namer: _Table = {}


@dataclass(frozen=True)
class Configuration:
    adapters: dict[ModelRole, Adapter]
    device: str
    identity: EngineIdentity

    def load(self, role: ModelRole) -> Encoder:
        adapter = self.adapters[role]
        try:
            device_name = hardware.start_device(self.device)
            _log.info("loading the %s on %s, in %s", role, device_name, self.identity.precision)
            weights = local_copy(adapter.weights) if adapter.weights else Path()
            return adapter.load(weights, self.device, self.identity.precision)
        except ImportError as error:
            extra = "gpu" if self.identity.models.profile == "gpu" else "models"
            raise InputError(
                f"the {role} needs a package that is missing "
                f"({' '.join(str(error).split())[:120]}); install it (the `{extra}` extra has "
                "what the built-in models need), or set GROUNDQA_TRITON_URL"
            ) from error


def configure(settings: Settings) -> Configuration:
    """What an engine started with these settings on this machine would run. Nothing is loaded."""
    host, path = _HostSettings.from_env(), settings.home / "perception.toml"
    has_gpu = not settings.profile and host.device != "cpu" and hardware.can_run_gpu_profile()
    profile = settings.profile or ("gpu" if has_gpu else "cpu")
    device = host.device or ("cuda" if profile == "gpu" else "cpu")
    if (device, host.precision) == ("cuda", "int8"):
        raise InputError("GROUNDQA_PRECISION=int8 is for processors; on a GPU use bf16 or fp32")

    tables = _read(path).model_dump()
    if settings.verifier:
        tables["verifier"]["weights"] = pinned(settings.verifier, "GROUNDQA_VERIFIER")
    adapters, weights, overrides = {}, {}, []
    for role, preset in _PRESETS[profile].items():
        name = str(tables[role].pop("adapter", preset))
        adapters[role] = adapter = _adapter(name, role, tables[role], f"{path}: [{role}]")
        weights[role] = adapter.weights or f"{name}@{adapter.version}"
        if adapter != ADAPTERS[preset](weights=adapter.weights or ""):
            fields = adapter.model_dump_json(exclude={"weights"})
            overrides.append(f"{role}: {name} version {adapter.version} {fields}")
    identity = EngineIdentity(
        models=ModelSet(profile=profile, **weights, overrides="; ".join(overrides) or None),
        detector_traits=DetectorTraits.model_validate(adapters["detector"].model_dump()),
        precision=host.precision or hardware.fastest_precision(device),
        recipes={role: adapter.recipe() for role, adapter in adapters.items()},
    )
    return Configuration(adapters, device, identity)


def _read(path: Path) -> _File:
    if not path.exists():
        return _File()
    try:
        return _File.model_validate(tomllib.loads(read_text(path, _MAX_FILE_BYTES)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise InputError(f"{path}: {describe_invalid(error)}") from None


def _adapter(name: str, role: ModelRole, table: dict[str, Any], where: str) -> Adapter:
    adapter_type = ADAPTERS.get(name) or _from_another_package(name, where)
    if adapter_type.role != role:
        raise InputError(f"{where}: {name} is a {adapter_type.role}; move it to that table")
    if "weights" in table:
        table["weights"] = pinned(str(table["weights"]), f"{where}: weights")
    try:
        return adapter_type.model_validate(table)
    except ValidationError as error:
        keys = ", ".join(adapter_type.model_fields)
        raise InputError(f"{where}: {describe_invalid(error)} ({name} takes {keys})") from None


def _from_another_package(name: str, where: str) -> type[Adapter]:
    """Only the one that is named is imported, so a broken package harms no other choice."""
    entries = entry_points(group=ENTRY_POINT_GROUP)
    if name not in entries.names:
        raise InputError(
            f"{where}: there is no adapter {name!r}; install its package, or choose from "
            + ", ".join([*ADAPTERS, *sorted(entries.names)])
        )
    entry = entries[name]
    try:
        found = entry.load()
    except Exception as error:  # another package's code can raise anything
        raise InputError(f"the adapter {entry.value} cannot be imported: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, Adapter) and hasattr(found, "role")):
        raise InputError(f"{entry.value} must be a groundqa.plugins.Adapter with a role")
    return found
