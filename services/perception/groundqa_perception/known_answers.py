"""One question for each model about the sample photograph, whose right answer is known.

Each check returns what the model said, and whether that is right.
"""

from collections.abc import Callable
from functools import cache

from groundqa.files.images import encode_jpeg
from groundqa.geometry.boxes import Box
from groundqa.perception.messages import ModelRole
from groundqa.perception.protocol import Perception

_MOTORCYCLE = Box(110, 80, 685, 452)


@cache
def _photograph() -> bytes:
    from skimage.data import stereo_motorcycle

    return encode_jpeg(stereo_motorcycle()[0])


def _detector(perception: Perception) -> tuple[str, bool]:
    [found] = perception.detect(_photograph(), ["motorcycle"])
    if not found:
        return "finds no motorcycle", False
    iou = found[0].box_xyxy.iou(_MOTORCYCLE)
    return f"boxes the motorcycle with an IoU of {iou:.2f} (0.7 or more is right)", iou >= 0.7


def _segmenter(perception: Perception) -> tuple[str, bool]:
    [mask] = perception.segment_boxes(_photograph(), [_MOTORCYCLE])
    left, top, right, bottom = map(int, _MOTORCYCLE)
    inside = mask[top:bottom, left:right]
    is_right = 0.3 <= inside.mean() <= 0.7 and inside.sum() >= 0.95 * mask.sum()
    said = f"fills {inside.mean():.0%} of the motorcycle's box"
    return f"{said} (30% to 70%, and little outside it, is right)", bool(is_right)


def _verifier(perception: Perception) -> tuple[str, bool]:
    questions = [f"Is there a {name} in the image?" for name in ("motorcycle", "dog")]
    present, absent = perception.verify(_photograph(), questions)
    said = f"gives {present:.0%} for the motorcycle, and {absent:.0%} for a dog that is not there"
    return said, present >= 0.8 and absent <= 0.2


def _namer(perception: Perception) -> tuple[str, bool]:
    names = ["bicycle", "motorcycle", "sofa"]
    best = names[perception.score_names(_photograph(), [_MOTORCYCLE], names).argmax()]
    return f"names the motorcycle's box {best!r}", best == "motorcycle"


KNOWN_ANSWERS: dict[ModelRole, Callable[[Perception], tuple[str, bool]]] = {
    "detector": _detector,
    "segmenter": _segmenter,
    "verifier": _verifier,
    "namer": _namer,
}
