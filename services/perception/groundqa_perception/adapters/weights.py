"""Fetching and loading pinned weights."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download

from groundqa.errors import InputError, Outage

_log = logging.getLogger(__name__)

_FILES = ["*.json", "*.txt", "*.py", "model*.safetensors"]  # never a pickle


def local_copy(pinned: str) -> Path:
    """The folder that holds `name@revision`. The network is used only until it is complete."""
    name, _, revision = pinned.rpartition("@")
    if Path(name).is_absolute():
        if not Path(name, "config.json").is_file():
            raise InputError(f"{name} has no config.json; name a folder that holds a model")
        return Path(name)
    source = {"repo_id": name, "revision": revision, "allow_patterns": _FILES}
    with suppress(OSError):
        return Path(snapshot_download(**source, local_files_only=True))
    _log.warning("downloading the model %s; this happens once", name)
    try:
        return Path(snapshot_download(**source))
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        cause = " ".join(str(error).split())[:160]
        raise Outage(
            f"the model {pinned} cannot be downloaded ({cause}); check the name and the network, "
            "or copy the model into HF_HOME"
        ) from error


def load_model(model_class: Any, folder: Path, device: str) -> Any:
    """The weights in fp32. Missing ones are refused: transformers would fill them at random."""
    model, report = model_class.from_pretrained(
        folder,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"the model in {folder} has no weights for {missing[0]}; choose another")
    return model.to(device).eval()
