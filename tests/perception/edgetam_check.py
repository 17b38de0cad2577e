"""Runs the `gpu` profile's segmenter with random weights, in a process of its own.

EdgeTAM needs timm, which imports torchvision, which beside the CPU build of torch can be imported
only once two operators are declared. That must not leak into other tests.
"""

import sys

import numpy as np
import torch

if torch.version.cuda is None:
    for name in ("nms", "qnms"):
        torch.library.define(f"torchvision::{name}", "(Tensor a, Tensor b, float c) -> Tensor")

import transformers

from groundqa.files.images import decode_image
from groundqa_perception.adapters.built_in import EdgeTam
from groundqa_perception.engine import Engine
from tests.perception.fixtures import BLUE, IDENTITY, RED, picture


def save_random_edgetam(folder):
    backbone = transformers.TimmWrapperConfig(
        architecture="repvit_m1",
        model_args={"in_chans": 3, "features_only": True, "out_indices": [0, 1, 2, 3]},
    )
    vision = transformers.EdgeTamVisionConfig(backbone_config=backbone)
    torch.manual_seed(0)
    model = transformers.EdgeTamModel(transformers.EdgeTamConfig(vision_config=vision))
    model.save_pretrained(folder)


def check(folder):
    save_random_edgetam(folder)
    batching = EdgeTam().load(folder, "cpu", "fp32")
    engine = Engine(IDENTITY, lambda role: batching)
    masks = engine.segment_boxes(picture(), [RED, BLUE])
    masks += engine.segment_points(picture(), [RED.centre, BLUE.centre])
    assert [(mask.shape, mask.dtype) for mask in masks] == [((96, 160), np.bool_)] * 4

    # As on a GPU: frames of different sizes are encoded together, and prompts decoded together.
    batching.batch_size = 8
    other, ours = batching.encode([np.zeros((50, 70, 3), np.uint8), decode_image(picture())])
    together = batching.segment_boxes(ours, [RED, BLUE])
    together += batching.segment_points(ours, [RED.centre, BLUE.centre])
    assert np.mean(np.equal(together, masks)) > 0.999
    assert batching.segment_boxes(other, [RED])[0].shape == (50, 70)
    print(np.mean(masks, axis=(1, 2)))


if __name__ == "__main__":
    check(sys.argv[1])
