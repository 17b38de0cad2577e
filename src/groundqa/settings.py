"""The operator's settings, read from the environment."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from groundqa.errors import refusing_invalid


def _default_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "groundqa"


class Settings(BaseSettings):
    """Settings that every process shares. A service subclasses this to add its own."""

    model_config = SettingsConfigDict(
        env_prefix="GROUNDQA_", env_ignore_empty=True, populate_by_name=True, frozen=True
    )

    home: Path = Field(default_factory=_default_home)
    recording_dirs: Annotated[tuple[Path, ...], NoDecode] = ()
    database_url: str | None = None
    broker_url: str | None = None
    triton_url: str | None = None
    profile: Literal["cpu", "gpu"] | None = None
    verifier: str | None = None
    perception_cache_mb: int = Field(default=2048, ge=0)
    server: str | None = None
    token: SecretStr | None = None
    openai_base_url: str | None = Field(default=None, validation_alias="OPENAI_BASE_URL")
    openai_api_key: SecretStr | None = Field(default=None, validation_alias="OPENAI_API_KEY")

    @classmethod
    def from_env(cls) -> Self:
        with refusing_invalid("bad GROUNDQA_* setting"):
            return cls()

    @property
    def recording_folders(self) -> tuple[Path, ...]:
        """Where recordings are looked up by name."""
        return self.recording_dirs or (self.home / "recordings",)

    @field_validator("home")
    @classmethod
    def _absolute_home(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("recording_dirs", mode="before")
    @classmethod
    def _split_like_path(cls, folders: str | tuple[Path, ...]) -> tuple[Path, ...]:
        parts = folders.split(os.pathsep) if isinstance(folders, str) else folders
        return tuple(Path(part).expanduser().absolute() for part in parts if part)
