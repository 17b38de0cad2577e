"""MoonDream 2. It has one key-value cache, so its calls are serial and do not batch."""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import PIL.Image
from safetensors.torch import load_file
from tokenizers import Tokenizer

from groundqa.files.images import Image
from groundqa.geometry.boxes import Box
from groundqa.perception.protocol import Detection, Point
from groundqa_perception.adapters.built_in import MoonDream
from groundqa_perception.adapters.runtime import inference
from groundqa_perception.weights import local_copy


class _Encoded(NamedTuple):
    state: Any
    height: int
    width: int


class MoonDreamDetector:
    batch_size = 1
    embeddings_kept = 32  # about 140 MB each

    def __init__(self, adapter: MoonDream, folder: Path, device: str) -> None:
        self._limits = {"max_objects": adapter.max_objects}
        # Not `from_pretrained`: on transformers 5 it fails, and once patched it leaves the
        # attention mask and rotary tables unset, which moves the boxes and raises nothing.
        code = _authors_code(folder, local_copy(adapter.tokenizer) / "tokenizer.json")
        model = code.HfMoondream(code.HfConfig())
        model.load_state_dict(load_file(folder / "model.safetensors"))
        self._model = model.to(device).eval()

    @inference
    def encode(self, images: Sequence[Image]) -> list[_Encoded]:
        return [
            _Encoded(self._model.encode_image(PIL.Image.fromarray(image)), *image.shape[:2])
            for image in images
        ]

    @inference
    def detect(self, embedding: _Encoded, query: str) -> list[Detection]:
        state, height, width = embedding
        found = self._model.detect(state, query, self._limits)["objects"]
        boxes = (
            Box(
                at["x_min"] * width, at["y_min"] * height, at["x_max"] * width, at["y_max"] * height
            )
            for at in found
        )
        return [Detection(box, None) for box in boxes]

    @inference
    def point(self, embedding: _Encoded, query: str) -> list[Point]:
        state, height, width = embedding
        found = self._model.point(state, query, self._limits)["points"]
        return [(at["x"] * width, at["y"] * height) for at in found]


def _authors_code(folder: Path, tokenizer: Path) -> Any:
    """The model's classes are in its repository, beside the weights, at the pinned commit."""
    package = ModuleType("groundqa_moondream2")
    package.__path__ = [str(folder)]
    sys.modules[package.__name__] = package
    # The constructor takes no tokenizer, and would fetch the hub's latest through this name.
    vars(import_module(f"{package.__name__}.moondream"))["Tokenizer"] = SimpleNamespace(
        from_pretrained=lambda *_, **__: Tokenizer.from_file(str(tokenizer))
    )
    return import_module(f"{package.__name__}.hf_moondream")
