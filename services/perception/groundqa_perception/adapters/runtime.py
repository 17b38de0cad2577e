"""What the adapters share: fetching pinned weights, the device, and pixels as tensors."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
import torch

from groundqa.errors import InputError, Outage
from groundqa.images import Image

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Runtime:
    device: str
    precision: str
    # Batching changes the order of sums, and so the last digits. Only a GPU gains enough for that.
    batch_size: int = 1

    def encoder_precision(self) -> Any:
        """For image encoders only: they hold nearly all the work, and the heads stay exact."""
        return torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16")

    def pixels(
        self,
        images: Sequence[Image],
        side: int,
        resampling: PIL.Image.Resampling,
        mean: Colour,
        std: Colour,
    ) -> Any:
        """(N, 3, side, side), stretched and normalised. The stock processors need torchvision."""
        squares = [PIL.Image.fromarray(image).resize((side, side), resampling) for image in images]
        batch = torch.from_numpy(np.stack(squares)).to(self.device) / 255
        return ((batch - batch.new_tensor(mean)) / batch.new_tensor(std)).permute(0, 3, 1, 2)


def fetch(load: Callable[..., Any], pinned: str, **options: Any) -> Any:
    """Call a Hugging Face loader for `name@revision`, off the network once the files are here."""
    name, _, revision = pinned.rpartition("@")
    with suppress(OSError, ValueError):
        return load(name, revision=revision, local_files_only=True, **options)
    try:
        return load(name, revision=revision, **options)
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        cause = " ".join(str(error).split())[:200]
        raise Outage(
            f"the model {pinned} cannot be downloaded ({cause}); check the name and the network, "
            "or copy the model into HF_HOME"
        ) from error


def fetch_model(model_class: Any, pinned: str, runtime: Runtime) -> Any:
    """The weights in fp32. Missing ones are refused: transformers would fill them at random."""
    model, report = fetch(
        model_class.from_pretrained,
        pinned,
        dtype=torch.float32,
        use_safetensors=True,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"the model {pinned} has no weights for {missing[0]}; choose another")
    return model.to(runtime.device).eval()
