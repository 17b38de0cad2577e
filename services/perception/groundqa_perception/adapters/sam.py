"""SAM 2.1 and EdgeTAM, which take the same calls."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import PIL.Image
import torch
import transformers
from transformers.utils.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from groundqa.files.images import Image
from groundqa.geometry.boxes import Box
from groundqa.perception.protocol import Mask, Point
from groundqa_perception.adapters.runtime import TorchModel, inference

_STRIDES = (4, 8, 16)  # pixels for each cell of the three feature maps


class _Pyramid(NamedTuple):
    levels: list[Any]
    height: int
    width: int


class SamSegmenter(TorchModel):
    embeddings_kept = 32  # 16 MB each

    def __init__(
        self, architecture: str, sides_px: Sequence[int], folder: Path, device: str, precision: str
    ) -> None:
        """Each side of an image shrinks to the next of `sides_px`, or grows to the smallest."""
        super().__init__(getattr(transformers, architecture), folder, device, precision)
        self._sides_px = sides_px
        self._prompt_side = self._model.config.prompt_encoder_config.image_size

    @inference
    def encode(self, images: Sequence[Image]) -> list[_Pyramid]:
        return [
            pyramid
            for size, alike in groupby(images, self._input_size)
            for pyramid in self._encode_at(size, list(alike))
        ]

    def _input_size(self, image: Image) -> tuple[int, int]:
        height, width = (
            max((side for side in self._sides_px if side <= px), default=min(self._sides_px))
            for px in image.shape[:2]
        )
        return width, height

    def _encode_at(self, size: tuple[int, int], images: list[Image]) -> list[_Pyramid]:
        width, height = size
        self._model.backbone_feature_sizes = [(height // step, width // step) for step in _STRIDES]
        pixels = self._pixels(
            images,
            size,
            PIL.Image.Resampling.BILINEAR,
            IMAGENET_DEFAULT_MEAN,
            IMAGENET_DEFAULT_STD,
        )
        with self._low_precision():
            levels = self._model.get_image_embeddings(pixels)
        # Copies, since a view would keep its whole batch in memory.
        return [
            _Pyramid(
                [level[index, None].to(torch.float32, copy=True) for level in levels],
                height=image.shape[0],
                width=image.shape[1],
            )
            for index, image in enumerate(images)
        ]

    def segment_boxes(self, embedding: _Pyramid, boxes: Sequence[Box]) -> list[Mask]:
        return self._decode(embedding, "input_boxes", self._scaled(embedding, boxes).view(-1, 4))

    def segment_points(self, embedding: _Pyramid, points: Sequence[Point]) -> list[Mask]:
        return self._decode(embedding, "input_points", self._scaled(embedding, points)[:, None])

    def _scaled(self, pyramid: _Pyramid, prompts: Sequence[Sequence[float]]) -> Any:
        """(K, 2): every x and y of the prompts, in the model's square."""
        xy = torch.tensor(prompts, dtype=torch.float32, device=self._device).view(-1, 2)
        return xy * xy.new_tensor(
            [self._prompt_side / pyramid.width, self._prompt_side / pyramid.height]
        )

    @inference
    def _decode(self, pyramid: _Pyramid, kind: str, prompts: Any) -> list[Mask]:
        self._model.prompt_encoder.image_embedding_size = tuple(pyramid.levels[-1].shape[2:])
        masks: list[Mask] = []
        for batch in prompts.split(self.batch_size):
            coarse = self._model(
                image_embeddings=pyramid.levels, multimask_output=False, **{kind: batch[None]}
            ).pred_masks[0]
            size = pyramid.height, pyramid.width
            logits = torch.nn.functional.interpolate(coarse, size, mode="bilinear")
            masks.extend((logits[:, 0] > 0).cpu().numpy())
        return masks
