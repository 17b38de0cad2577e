import cv2
import numpy as np
import pytest
from skimage.data import stereo_motorcycle

from groundqa.observation.gates import Gates
from groundqa.observation.quality import sharpness, unfit_reason
from groundqa.spec import Grounding
from tests.support.scenes import scene_image

PHOTO = stereo_motorcycle()[0]


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        pytest.param(PHOTO, None, id="photo"),
        pytest.param(PHOTO // 3, None, id="dim"),
        pytest.param(cv2.resize(PHOTO, None, fx=4, fy=4), None, id="large and soft"),
        pytest.param(scene_image(), None, id="plain scene"),
        pytest.param(PHOTO // 16, "too_dark", id="dark"),
        pytest.param(cv2.GaussianBlur(PHOTO, (0, 0), 6), "too_blurred", id="out of focus"),
        pytest.param(cv2.blur(PHOTO, (31, 1)), "too_blurred", id="smeared"),
        pytest.param(np.full((1, 1, 3), 200, np.uint8), "too_blurred", id="blank"),
    ],
)
def test_only_careful_gates_skip_unfit_frames(image, reason):
    assert unfit_reason(image, Gates.named("careful", Grounding())) == reason
    assert unfit_reason(image, Gates.named("literal", Grounding())) is None


@pytest.mark.parametrize("is_rising", [True, False])
@pytest.mark.parametrize("turns", [0, 1])
def test_sharpness_is_1_for_a_step_and_falls_as_the_edge_widens(is_rising, turns):
    def of_edge(width_px):
        ramp = np.clip(np.arange(-40, 40), 0, width_px) * 240 // width_px
        grey = np.tile(ramp if is_rising else 240 - ramp, (30, 1)).astype(np.uint8)
        return sharpness(np.rot90(grey, turns).copy())

    assert 1 == of_edge(1) > of_edge(12) > of_edge(20) > 0
