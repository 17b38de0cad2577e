"""Greedy decoding of several prompts about the same images at once, for SmolVLM.

The prompts form a tree of tokens, whose trunk holds the images. The tree is read as one sequence,
under a mask that lets each token see only its ancestors. So whatever prompts share is read once,
and one pass over the weights advances every reply. Each reply is what it would have been alone,
but for rounding.
"""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache

_ROOT = -1


class TokenTree:
    def __init__(self, model: Any, inputs: dict[str, Any]) -> None:
        """`inputs` are the processor's, for the chat's text up to the end of its last image."""
        self._model = model
        self._trunk = inputs["input_ids"][0].tolist()
        self._pixels = {key: value for key, value in inputs.items() if key.startswith("pixel")}
        self._cache = DynamicCache(config=model.config)
        self._nodes: dict[tuple[int, int], int] = {}  # (parent, token), in the cache's order
        self._read = 0
        self.trunk_length = len(self._trunk)

    def complete(
        self, prompts: Sequence[list[int]], ends: Sequence[int], max_tokens: int, draft: list[int]
    ) -> list[list[int]]:
        """The tokens that follow each prompt, up to and with one of `ends`.

        `draft` is a guess at how the replies begin. It saves passes if right, and alters nothing.
        """
        tips = {number: self._add(_ROOT, self._trunk + p) for number, p in enumerate(prompts)}
        wanted = [self._add(tip, draft[:n]) for tip in tips.values() for n in range(len(draft) + 1)]
        replies: list[list[int]] = [[] for _ in prompts]
        following: dict[int, int] = {}
        while tips:
            following |= self._read_new(wanted)
            for number, reply in enumerate(replies):
                while tips.get(number) in following:
                    reply.append(following[tips[number]])
                    if reply[-1] in ends or len(reply) >= max_tokens:
                        del tips[number]
                    else:
                        tips[number] = self._add(tips[number], reply[-1:])
            wanted = list(tips.values())
        self._cache.crop(self.trunk_length - self._read)
        self._nodes = {key: node for key, node in self._nodes.items() if node < self.trunk_length}
        self._read = self.trunk_length
        return replies

    def _add(self, node: int, tokens: list[int]) -> int:
        for token in tokens:
            node = self._nodes.setdefault((node, token), len(self._nodes))
        return node

    def _read_new(self, wanted: list[int]) -> dict[int, int]:
        """Read the nodes that are not in the cache yet, and choose what follows those `wanted`."""
        parents, tokens = zip(*self._nodes, strict=True)
        sees = torch.zeros(len(tokens) - self._read, len(tokens), dtype=torch.bool)
        for row, node in enumerate(range(self._read, len(tokens))):
            ancestors = [node]
            while parents[ancestors[-1]] != _ROOT:
                ancestors.append(parents[ancestors[-1]])
            sees[row, ancestors] = True
        device, dtype = self._model.device, self._model.dtype
        logits = self._model(
            input_ids=torch.tensor([tokens[self._read :]], device=device),
            attention_mask=torch.where(sees, 0.0, torch.finfo(dtype).min).to(device, dtype)[
                None, None
            ],
            position_ids=sees.sum(dim=1).to(device)[None] - 1,
            cache=self._cache,
            use_cache=True,
            logits_to_keep=torch.tensor(wanted, device=device) - self._read,
            **self._pixels,
        ).logits
        self._read, self._pixels = len(tokens), {}
        return dict(zip(wanted, logits[0].argmax(dim=1).tolist(), strict=True))
