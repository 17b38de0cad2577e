"""SigLIP or SigLIP 2 (arXiv 2303.15343, 2502.14786) as a namer: crops and names become vectors."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import PIL.Image
import torch
from tokenizers import Tokenizer
from transformers import SiglipModel

from groundqa.files.images import Image
from groundqa_perception.adapters.runtime import TorchModel, inference, prompt_for

_HALF = (0.5, 0.5, 0.5)


class SiglipNamer(TorchModel):
    """Each vector has one more element than the model's, which carries the logit's bias."""

    embeddings_kept = 4096  # 3 kB each

    def __init__(self, prompt: str, folder: Path, device: str, precision: str) -> None:
        super().__init__(SiglipModel, folder, device, precision)
        self._compress(self._model.vision_model.encoder, self._model.text_model.encoder)
        self._prompt = prompt
        # The stock tokenizer needs sentencepiece.
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        length = self._model.config.text_config.max_position_embeddings
        self._tokenizer.enable_truncation(length)
        padding = json.loads((folder / "tokenizer_config.json").read_bytes())["pad_token"]
        self._tokenizer.enable_padding(length=length, pad_id=self._tokenizer.token_to_id(padding))

    @inference
    def encode(self, images: Sequence[Image]) -> list[Any]:
        side = self._model.config.vision_config.image_size
        pixels = self._pixels(images, (side, side), PIL.Image.Resampling.BICUBIC, _HALF, _HALF)
        with self._low_precision():
            pooled = self._model.vision_model(pixel_values=pixels).pooler_output
        directions = torch.nn.functional.normalize(pooled.float(), dim=1)
        return list(torch.nn.functional.pad(directions, (0, 1), value=1).cpu().numpy())

    @inference
    def embed_name(self, name: str) -> Any:
        tokens = self._tokenizer.encode(prompt_for(name, self._prompt)).ids
        with self._low_precision():
            text = self._model.text_model(torch.tensor([tokens], device=self._device))
        direction = torch.nn.functional.normalize(text.pooler_output[0].float(), dim=0)
        scaled = direction * self._model.logit_scale.exp()
        return torch.cat([scaled, self._model.logit_bias]).cpu().numpy()
