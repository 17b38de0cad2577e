"""From a model's name to its endpoint and key. Only the operator's settings supply those."""

import json
import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from groundqa.chat.points import LEAST_MAX_PIXELS, PointFormat
from groundqa.errors import InputError, describe_invalid
from groundqa.files.text import read_text
from groundqa.settings import Settings

LOCAL_PREFIX = "hf:"
OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_TIMEOUT_S = 300.0
MAX_CATALOG_BYTES = 256 << 10
_OUR_FIELDS = {"model", "messages", "tools", "stream", "n", "max_tokens", "max_completion_tokens"}


class Prices(BaseModel):
    """What a million tokens cost, in the operator's own currency."""

    input: float
    output: float


@dataclass(frozen=True)
class Endpoint:
    name: str  # what users call the model
    url: str
    model: str  # what the endpoint calls it
    key: SecretStr | None = None
    timeout_s: float = DEFAULT_TIMEOUT_S
    request: dict[str, JsonValue] = field(default_factory=dict)  # sent with every request
    max_tokens: int | None = None
    prices: Prices | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    endpoint: str | None = None
    model: str | None = Field(default=None, min_length=1)
    key: SecretStr | None = None
    key_variable: str | None = None
    timeout_s: float = Field(default=DEFAULT_TIMEOUT_S, gt=0, le=86_400)
    request: dict[str, JsonValue] = {}
    max_tokens: int | None = Field(default=None, ge=1)
    points: PointFormat | None = None
    max_pixels: int | None = Field(default=None, ge=LEAST_MAX_PIXELS)
    input_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    output_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    @field_validator("request")
    @classmethod
    def _sendable(cls, request: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if ours := sorted(_OUR_FIELDS & request.keys()):
            hint = "; a reply's budget is max_tokens, beside endpoint" * ("tokens" in ours[0])
            raise ValueError(f"GroundQA sets {ours[0]} itself, so remove it{hint}")
        json.dumps(request, allow_nan=False)
        return request

    @property
    def prices(self) -> Prices | None:
        if self.input_price is None or self.output_price is None:
            return None
        return Prices(input=self.input_price, output=self.output_price)


class _Catalog(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    default_author: str | None = None
    models: dict[str, _Entry] = {}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for name, entry in self.models.items():
            if is_local(name) and entry.model_fields_set - {"points", "max_pixels"}:
                raise ValueError(
                    f"{name} runs here; leave its table empty but for points and max_pixels"
                )
            if not is_local(name) and not entry.endpoint:
                raise ValueError(f'{name} needs an endpoint, such as "http://localhost:8000/v1"')
            if entry.key and entry.key_variable:
                raise ValueError(f"{name} has both key and key_variable; keep one")
            if (entry.input_price is None) != (entry.output_price is None):
                raise ValueError(f"{name} needs both input_price and output_price, or neither")
        author = self.default_author
        if author is not None and (author not in self.models or is_local(author)):
            raise ValueError(f"default_author is {author!r}; list that model with an endpoint")
        return self


def is_local(name: str) -> bool:
    """Whether the name is of a transformers model that runs in this process."""
    return name.startswith(LOCAL_PREFIX)


def listed_models(settings: Settings) -> list[str]:
    return list(_read_catalog(settings).models)


def default_author(settings: Settings) -> str | None:
    """The model that the operator has chosen for runs that name neither objects nor an author."""
    return _read_catalog(settings).default_author


def listed_hosts(settings: Settings) -> dict[str, str]:
    """The host that gets the pictures, for each listed model that is at an endpoint."""
    models = _read_catalog(settings).models
    return {name: host for name, one in models.items() if (host := _host_of(one.endpoint or ""))}


def declared_points(name: str, settings: Settings) -> PointFormat | None:
    """The convention in which the operator says that the model writes points."""
    return _read_catalog(settings).models.get(name, _Entry()).points


def declared_max_pixels(name: str, settings: Settings) -> int | None:
    return _read_catalog(settings).models.get(name, _Entry()).max_pixels


def require_listed(name: str, settings: Settings) -> None:
    """A server's check: its users may name only the models that the operator has listed."""
    if name not in (listed := listed_models(settings)):
        raise InputError(
            f"the model {name!r} is not listed on this server; "
            + (f"choose from {', '.join(listed)}, or " if listed else "")
            + 'ask the operator to add a table [models."NAME"] to $GROUNDQA_HOME/models.toml'
        )


def resolve_model(name: str, settings: Settings, *, listed_only: bool = False) -> Endpoint:
    """A listed model never falls back on OPENAI_API_KEY: a key goes to its own endpoint only."""
    if listed_only:
        require_listed(name, settings)
    if is_local(name):
        raise InputError(
            f"{name} can be evaluated but not chatted with; "
            "serve it at an OpenAI-compatible endpoint and list that in models.toml"
        )
    if entry := _read_catalog(settings).models.get(name):
        source = f"{catalog_path(settings)}: the endpoint of {name}"
        url = _checked_url(entry.endpoint or "", source)
        key = _checked_key(_key_of(name, entry), f"the key of {name}")
        return Endpoint(
            name,
            url,
            entry.model or name,
            key,
            entry.timeout_s,
            entry.request,
            entry.max_tokens,
            entry.prices,
        )
    if not settings.openai_base_url and _looks_local(name):
        meant = LOCAL_PREFIX + re.sub(r"(?i)^\s*(hf|huggingface)[:/]", "", name)
        raise InputError(
            f"{name!r} looks like a hub name or a folder, so nothing is sent to OpenAI; to "
            f"evaluate it on this machine write {meant}, or to use a server set OPENAI_BASE_URL "
            f"or list it in {catalog_path(settings)}"
        )
    if not (settings.openai_base_url or settings.openai_api_key):
        raise InputError(
            f"no endpoint is known for the model {name!r}; set OPENAI_API_KEY or "
            f"OPENAI_BASE_URL, or list the model in {catalog_path(settings)}"
        )
    url = _checked_url(settings.openai_base_url or OPENAI_URL, "OPENAI_BASE_URL")
    return Endpoint(name, url, name, _checked_key(settings.openai_api_key, "OPENAI_API_KEY"))


def catalog_path(settings: Settings) -> Path:
    return settings.home / "models.toml"


def _looks_local(name: str) -> bool:
    """No model of OpenAI's has a slash in its name."""
    is_checkpoint = os.path.isfile(f"{name}/config.json")  # noqa: PTH113
    return is_checkpoint or bool(re.search(r"(?i)[/\\]|^\s*(hf|huggingface):", name))


def _host_of(url: str) -> str | None:
    try:
        return urlsplit(_checked_url(url, "")).netloc
    except InputError:
        return None


def _read_catalog(settings: Settings) -> _Catalog:
    path = catalog_path(settings)
    if not path.exists():
        return _Catalog()
    try:
        fields = tomllib.loads(read_text(path, MAX_CATALOG_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: the TOML is nested too deeply; flatten it") from None
    if isinstance(version := fields.get("version"), int) and version > 1:
        raise InputError(f"{path} is of version {version}, from a later release; upgrade groundqa")
    try:
        return _Catalog.model_validate(fields)
    except ValidationError as error:
        raise InputError(
            f'{path}: {describe_invalid(error)} (each model is a table headed [models."NAME"], '
            "with the quotes; fields such as reasoning_effort go in its `request` table, and "
            "default_author goes above the first table)"
        ) from None


def _key_of(name: str, entry: _Entry) -> SecretStr | None:
    if not entry.key_variable:
        return entry.key
    if not (key := os.environ.get(entry.key_variable)):
        # The variable goes unnamed, in case the key itself was pasted in its place.
        raise InputError(f"the key_variable of {name} in models.toml is not set; export it")
    return SecretStr(key)


def _checked_key(key: SecretStr | None, source: str) -> SecretStr | None:
    # Checked here because the HTTP library would quote a bad header in its error.
    text = key.get_secret_value().strip() if key else ""
    if re.search(r"[^ -~]", text):
        raise InputError(f"{source} holds a character that no key has; copy it again")
    return SecretStr(text) if text else None


def _checked_url(url: str, source: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[^!-~]", url):
        raise InputError(f"{source} is not a URL; write it as in http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(f"{source} must hold no password or query; give the key apart from it")
    return url
