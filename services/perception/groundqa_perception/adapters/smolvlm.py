"""SmolVLM as a verifier: the likelihood of "yes" against "no" as the reply's first word."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import PIL.Image
import torch
from transformers import AutoModelForImageTextToText, AutoTokenizer, DynamicCache

from groundqa.errors import InputError
from groundqa.files.images import Image
from groundqa_perception.adapters.runtime import TorchModel, inference

# The family's chat template for one unsplit image, cut where the question goes.
_BEFORE_IMAGE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER_IMAGE = "<fake_token_around_image>"
_END_OF_TURN = "<end_of_utterance>\nAssistant:"
_HALF = (0.5, 0.5, 0.5)

_Prefix = list[tuple[Any, Any]]  # each layer's keys and values, up to the question


class SmolVlmVerifier(TorchModel):
    embeddings_kept = 64  # 6 MB each

    def __init__(self, instruction: str, folder: Path, device: str, precision: str) -> None:
        super().__init__(AutoModelForImageTextToText, folder, device, precision)
        whole, self._model = self._model, self._model.model
        if (kind := whole.config.model_type) not in ("idefics3", "smolvlm"):
            raise InputError(f"the verifier's weights are of a {kind} model; choose a SmolVLM")
        self._instruction = instruction
        self._side = whole.config.vision_config.image_size
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        text_layers = self._model.text_model.layers
        # The inputs of these have outliers, and in 8 bits they lean towards "no".
        delicate = [layer.mlp.down_proj for layer in text_layers]
        self._compress(self._model.vision_model.encoder, text_layers, not_in_int8=delicate)
        yes, no = self._spellings("yes"), self._spellings("no")
        self._yes_count = len(yes)
        self._answer_head = whole.lm_head.weight[yes + no].detach()

    @inference
    def encode(self, images: Sequence[Image]) -> list[_Prefix]:
        pixels = self._pixels(
            images, (self._side, self._side), PIL.Image.Resampling.LANCZOS, _HALF, _HALF
        )
        with self._low_precision():
            features = self._model.connector(self._model.vision_model(pixels).last_hidden_state)
        before = self._embed(self._tokens(_BEFORE_IMAGE))
        after = self._embed(self._tokens(_AFTER_IMAGE + self._instruction))
        prompts = torch.stack([torch.cat([before, image.float(), after]) for image in features])
        cache = DynamicCache()
        self._read(prompts, cache)
        return [
            [(at.keys[index, None].clone(), at.values[index, None].clone()) for at in cache.layers]
            for index in range(len(images))
        ]

    @inference
    def verify(self, embedding: _Prefix, question: str) -> float:
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(embedding):
            cache.update(keys, values, layer)
        # A question is text, even if it spells one of the template's tokens.
        tokens = self._tokens(question, split_special_tokens=True)
        prompt = self._embed(tokens + self._tokens(_END_OF_TURN))
        logits = self._answer_head @ self._read(prompt[None], cache)[0, -1]
        return float(logits.softmax(0)[: self._yes_count].sum())

    def _read(self, prompts: Any, cache: Any) -> Any:
        with self._low_precision():
            output = self._model.text_model(inputs_embeds=prompts, cache=cache, use_cache=True)
        return output.last_hidden_state

    def _tokens(self, text: str, **options: bool) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, **options))

    def _embed(self, tokens: list[int]) -> Any:
        return self._model.get_input_embeddings()(torch.tensor(tokens, device=self._device))

    def _spellings(self, word: str) -> list[int]:
        forms = (space + form for space in ("", " ") for form in (word, word.title(), word.upper()))
        return [tokens[0] for tokens in map(self._tokens, forms) if len(tokens) == 1]
