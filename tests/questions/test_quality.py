import cv2
import numpy as np
import pytest
from skimage.data import stereo_motorcycle

from groundqa.questions.gates import Gates
from groundqa.questions.quality import unfit_reason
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
