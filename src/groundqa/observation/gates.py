"""How much evidence a label needs. `literal` and `careful` are two settings of the same code."""

from dataclasses import dataclass

from groundqa.geometry import noise
from groundqa.spec import Grounding

SAME_BOX_IOU = 0.95
SAME_MASK_IOU = 0.95
SAME_RANGE_M = 0.1
MIN_SEPARATION_M = 0.1
MIN_PAIR_POINTS = 6
VERIFIER_SAYS_NO = 0.2  # the most probability of "yes" that still counts as a clear "no"
_NO_NOISE = noise.RangeNoise(0, 0)


@dataclass(frozen=True)
class Gates:
    """The defaults are the plain rules: each value turns its extra check off."""

    grounding: Grounding

    # Frames
    min_brightness: float = 0.0
    min_sharpness: float = 0.0

    # Boxes. The thresholds on their scores belong to the detector.
    keep_weak_boxes: bool = False
    use_tiles: bool = False
    check_names: bool = False
    side_margin: float = 0.0  # of the image's width
    box_centre_margin: float = 0.0  # of the box's width: a large box's centre is less certain

    # Ranges
    check_masks: bool = False
    drop_hidden_points: bool = False
    min_coverage: float = 0.0
    spread_quantiles: tuple[float, float] = (0.5, 0.5)
    range_noise: noise.RangeNoise = _NO_NOISE

    # Answers
    doubt_vetoes: bool = False
    verify_absence: bool = False

    @classmethod
    def named(cls, name: str, grounding: Grounding) -> "Gates":
        if name == "literal":
            return cls(grounding)
        return cls(
            grounding,
            min_brightness=25,
            min_sharpness=0.2,
            keep_weak_boxes=True,
            use_tiles=True,
            check_names=True,
            side_margin=0.015,
            box_centre_margin=0.05,  # one edge of the box may be off by a tenth
            check_masks=True,
            drop_hidden_points=True,
            min_coverage=0.5,
            # Where the true median can lie if up to 30% of the mask's points are of other things.
            spread_quantiles=(0.35, 0.65),
            range_noise=noise.MEDIAN_RANGE,
            doubt_vetoes=True,
            verify_absence=True,
        )
