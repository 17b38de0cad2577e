"""Linear layers in 8-bit integers, for x86 processors. They need no calibration data."""

from typing import Any

import torch

# Without VNNI instructions two products are added in 16 bits, which full 8-bit weights overflow.
_MAX_WEIGHT = 63
_INPUT_STEPS = 254  # one short of 255, which leaves room to round the zero point


def quantise(layer: Any) -> None:
    """Turn a linear layer into an 8-bit one, and let its float weights go."""
    layer.forward = _Int8Linear(layer.weight.detach(), layer.bias)
    del layer.weight


class _Int8Linear:
    """Each token has its own scale, because a transformer's few huge tokens would drown the rest.

    torch's own dynamic quantisation has one scale for all tokens.
    """

    def __init__(self, weight: Any, bias: Any) -> None:
        self._scales = weight.abs().amax(dim=1).clamp_min(1e-12) / _MAX_WEIGHT
        integers = (weight / self._scales[:, None]).round_()
        self._sums = integers.sum(dim=1) * self._scales
        self._packed = torch.ops.onednn.qlinear_prepack(integers.to(torch.int8), None)
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._bias = torch.zeros(()) if bias is None else bias.detach()

    def __call__(self, tokens: Any) -> Any:
        rows = tokens.flatten(0, -2)
        low = rows.amin(dim=1, keepdim=True).clamp_max(0)
        step = (rows.amax(dim=1, keepdim=True).clamp_min(1e-9) - low) / _INPUT_STEPS
        zero = (-low / step).round_()
        integers = (rows / step).add_(zero + 0.5).to(torch.uint8)
        weight = self._packed, self._scales, self._zero_points
        products = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, 0, *weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        products.addcmul_(zero, self._sums, value=-1).mul_(step).add_(self._bias)
        return products.view(*tokens.shape[:-1], -1)
