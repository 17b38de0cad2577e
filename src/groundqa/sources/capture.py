"""A stored camera image with its lens."""

from dataclasses import replace
from typing import NamedTuple

from groundqa.errors import FrameError
from groundqa.geometry.rectification import Lens, Rectifier, rectifier_for
from groundqa.sources.calibration import GIVE_LENS
from groundqa.sources.pixels import StoredImage, image_size

# Of the image's side: how far a lens's centre may lie from the middle, along one axis and both.
_MAX_OFF_CENTRE, _MAX_OFF_CENTRE_BOTH = 0.2, 0.06


class Capture(NamedTuple):
    """A camera image as its format stores it."""

    ts: float
    image: StoredImage
    lens: Lens
    is_rectified: bool = False
    is_lens_assumed: bool = False  # nothing recorded says that the lens is this camera's


def fitted_rectifier(capture: Capture) -> Rectifier:
    """For the image's size. A lens that states none must at least be centred in the image."""
    lens, (width, height) = capture.lens, image_size(capture.image)
    try:
        if (lens.width, lens.height) == (0, 0):
            rectifier = rectifier_for(replace(lens, width=width, height=height))
            cx, cy = lens.k[2], lens.k[5]
            if not (rectifier.panorama or _is_centred(cx / width - 0.5, cy / height - 0.5)):
                raise FrameError(
                    f"the image is {width}x{height} but the calibration, which states no size, "
                    f"has its centre at ({cx:.0f}, {cy:.0f}), so it needs its own width and height"
                )
            return rectifier
        resized = lens.resized(width, height)
        if resized is None or (capture.is_lens_assumed and resized is not lens):
            whose = "the robot's built-in" if capture.is_lens_assumed else "the"
            raise FrameError(
                f"the image is {width}x{height} but {whose} calibration is for "
                f"{lens.width}x{lens.height}"
            )
        return rectifier_for(resized)
    except FrameError as error:
        raise FrameError(f"{error}; {GIVE_LENS}") from None


def _is_centred(across: float, down: float) -> bool:
    """A lens for larger or smaller images is off the same way along both axes."""
    nearer, farther = sorted((abs(across), abs(down)))
    return farther <= _MAX_OFF_CENTRE and (across * down < 0 or nearer <= _MAX_OFF_CENTRE_BOTH)
