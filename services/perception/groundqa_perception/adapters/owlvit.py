"""OWL-ViT (Minderer et al., arXiv 2205.06230): the image is encoded once for any query."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import PIL.Image
import torch
from transformers import AutoTokenizer, OwlViTForObjectDetection
from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from groundqa.files.images import Image
from groundqa.geometry.boxes import Box
from groundqa.perception.protocol import Detection, Point
from groundqa_perception.adapters.built_in import OwlVit
from groundqa_perception.adapters.runtime import TorchModel, inference, prompt_for


class _Patches(NamedTuple):
    """One candidate for each patch, with all of the class head that needs no query."""

    boxes_xyxy: Any  # (P, 4)
    directions: Any  # (P, D), of unit length
    logit_shift: Any  # (P,)
    logit_scale: Any  # (P,)


class OwlVitDetector(TorchModel):
    embeddings_kept = 256  # 1.2 MB each

    def __init__(self, adapter: OwlVit, folder: Path, device: str, precision: str) -> None:
        super().__init__(OwlViTForObjectDetection, folder, device, precision)
        self._compress(self._model.owlvit.vision_model.encoder)
        self._adapter = adapter
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._direction_of = lru_cache(maxsize=4096)(self._encode_query)

    @inference
    def encode(self, images: Sequence[Image]) -> list[_Patches]:
        side = self._model.config.vision_config.image_size
        pixels = self._pixels(
            images, (side, side), PIL.Image.Resampling.BICUBIC, OPENAI_CLIP_MEAN, OPENAI_CLIP_STD
        )
        with self._low_precision():
            feature_maps = self._model.image_embedder(pixel_values=pixels)[0]
        return [
            self._patches(feature_map[None].float(), image)
            for feature_map, image in zip(feature_maps, images, strict=True)
        ]

    @inference
    def detect(self, embedding: _Patches, query: str) -> list[Detection]:
        similarity = embedding.directions @ self._direction_of(query)
        scores = ((similarity + embedding.logit_shift) * embedding.logit_scale).sigmoid()
        order = scores.argsort(descending=True, stable=True)
        order = order[scores[order] >= self._adapter.min_score]
        kept: list[Detection] = []
        for edges, score in zip(
            embedding.boxes_xyxy[order].tolist(), scores[order].tolist(), strict=True
        ):
            box = Box(*edges)
            if all(box.iou(other.box_xyxy) <= self._adapter.duplicate_iou for other in kept):
                kept.append(Detection(box, score))
            if len(kept) == self._adapter.max_boxes:
                break
        return kept

    def point(self, embedding: _Patches, query: str) -> list[Point]:
        return [
            found.box_xyxy.centre
            for found in self.detect(embedding, query)
            if (found.confidence or 0) >= self._adapter.min_point_score
        ]

    def _patches(self, feature_map: Any, image: Image) -> _Patches:
        features, head = feature_map.flatten(1, 2), self._model.class_head
        centres, sizes = self._model.box_predictor(features, feature_map)[0].split(2, dim=1)
        fractions = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1).clamp(0, 1)
        height, width = image.shape[:2]
        return _Patches(
            boxes_xyxy=fractions * fractions.new_tensor([width, height, width, height]),
            directions=torch.nn.functional.normalize(head.dense0(features[0]), dim=-1),
            logit_shift=head.logit_shift(features[0])[:, 0],
            logit_scale=head.elu(head.logit_scale(features[0]))[:, 0] + 1,
        )

    def _encode_query(self, query: str) -> Any:
        tokens = self._tokenizer(
            prompt_for(query, self._adapter.prompt),
            truncation=True,
            max_length=self._model.config.text_config.max_position_embeddings,
            split_special_tokens=True,
            return_tensors="pt",
        ).to(self._device)
        text = self._model.owlvit.get_text_features(**tokens).pooler_output[0]
        return torch.nn.functional.normalize(text, dim=0)
