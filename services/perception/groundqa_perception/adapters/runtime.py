"""What the built-in models share: loading, precision, batching and pixels."""

from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import PIL.Image
import torch
import transformers

from groundqa.errors import InputError
from groundqa.files.images import Image
from groundqa_perception.adapters.int8 import quantise

_GPU_BATCH_SIZE = 8

Colour = tuple[float, float, float]
_Method = TypeVar("_Method", bound=Callable[..., Any])


def inference(method: _Method) -> _Method:
    """`torch.inference_mode`, keeping the method's type."""
    return cast(_Method, torch.inference_mode()(method))


def prompt_for(name: str, template: str) -> str:
    name = name.strip().lower()
    return template.format(article="an" if name.startswith(tuple("aeiou")) else "a", name=name)


class TorchModel:
    def __init__(self, model_class: Any, folder: Path, device: str, precision: str) -> None:
        """Load the weights in fp32. Missing ones are refused: they would be filled at random."""
        self._device, self._precision = device, precision
        # Batching changes the order of sums, and so the last digits. Only a GPU gains enough.
        self.batch_size = _GPU_BATCH_SIZE if device == "cuda" else 1
        # Loading prints bars and harmless warnings, which would break up our own progress bar.
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            model, report = model_class.from_pretrained(
                folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                use_kernels=False,  # they would come from the hub, unpinned
                output_loading_info=True,
            )
            missing = sorted(report["missing_keys"])
            problem = missing and f"it has no weights for {missing[0]}"
        except (OSError, ValueError) as error:
            problem = " ".join(str(error).split())[:160]
        if problem:
            raise InputError(
                f"{type(self).__name__} cannot load {folder} ({problem}); choose other weights"
            )
        self._model = model.to(device).eval()

    def _compress(self, *parts: Any, not_in_int8: Container[Any] = ()) -> None:
        """Keep the linear layers of these parts in the precision. Run them in `_low_precision`."""
        layers = [one for part in parts for one in part.modules() if type(one) is torch.nn.Linear]
        for layer in layers:
            if self._precision == "bf16":
                layer.bfloat16()  # or autocast would convert its weights anew for every call
            elif self._precision == "int8" and layer not in not_in_int8:
                quantise(layer)

    def _low_precision(self) -> Any:
        """For the parts that hold nearly all the work. The heads stay exact."""
        return torch.autocast(self._device, torch.bfloat16, enabled=self._precision == "bf16")

    def _pixels(
        self,
        images: Sequence[Image],
        size: tuple[int, int],
        resampling: PIL.Image.Resampling,
        mean: Colour,
        std: Colour,
    ) -> Any:
        """Stretched to (width, height) and normalised. The stock processors need torchvision."""
        resized = [PIL.Image.fromarray(image).resize(size, resampling) for image in images]
        batch = (
            torch.from_numpy(np.stack([np.asarray(one) for one in resized])).to(self._device) / 255
        )
        return ((batch - batch.new_tensor(mean)) / batch.new_tensor(std)).permute(0, 3, 1, 2)
