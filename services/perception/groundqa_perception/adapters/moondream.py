"""MoonDream 2. It has one key-value cache, so its calls are serial and do not batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import PIL.Image
import torch
from safetensors.torch import load_file
from transformers import AutoConfig
from transformers.dynamic_module_utils import get_class_from_dynamic_module
from transformers.utils import cached_file

from groundqa.geometry.boxes import Box
from groundqa.images import Image
from groundqa.perception.protocol import Detection, Point
from groundqa_perception.adapters.runtime import Runtime, fetch
from groundqa_perception.recipes import MOONDREAM


class _Encoded(NamedTuple):
    state: Any
    height: int
    width: int


class MoonDream:
    batch_size = 1
    embeddings_kept = 32  # about 140 MB each

    def __init__(self, pinned: str, runtime: Runtime) -> None:
        # Not `from_pretrained`: on transformers 5 it fails, and once patched it leaves the
        # attention mask and rotary tables unset, which moves the boxes and raises nothing.
        model = fetch(_construct, pinned)
        model.load_state_dict(load_file(fetch(cached_file, pinned, filename="model.safetensors")))
        self._model = model.to(runtime.device).eval()

    @torch.inference_mode()
    def encode(self, images: Sequence[Image]) -> list[_Encoded]:
        return [
            _Encoded(self._model.encode_image(PIL.Image.fromarray(image)), *image.shape[:2])
            for image in images
        ]

    @torch.inference_mode()
    def detect(self, embedding: _Encoded, query: str) -> list[Detection]:
        state, height, width = embedding
        found = self._model.detect(state, query, {"max_objects": MOONDREAM.max_objects})["objects"]
        boxes = (
            Box(
                at["x_min"] * width, at["y_min"] * height, at["x_max"] * width, at["y_max"] * height
            )
            for at in found
        )
        return [Detection(box, None) for box in boxes]

    @torch.inference_mode()
    def point(self, embedding: _Encoded, query: str) -> list[Point]:
        state, height, width = embedding
        found = self._model.point(state, query, {"max_objects": MOONDREAM.max_objects})["points"]
        return [(at["x"] * width, at["y"] * height) for at in found]


def _construct(name: str, **source: Any) -> Any:
    """Run the authors' code, at the pinned commit, to make the model with empty weights."""
    config = AutoConfig.from_pretrained(name, trust_remote_code=True, **source)
    reference = config.auto_map["AutoModelForCausalLM"]
    return get_class_from_dynamic_module(reference, name, **source)(config)
