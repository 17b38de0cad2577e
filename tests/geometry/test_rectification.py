import cv2
import numpy as np
import pytest

from groundqa.geometry.rectification import Lens, Rectifier

K = np.array([[400.0, 0, 310], [0, 420, 250], [0, 0, 1]])


@pytest.mark.parametrize(
    ("model", "d", "distort"),
    [
        ("plumb_bob", (0, 0, 0, 0), cv2.projectPoints),
        ("plumb_bob", (-0.3, 0.08, 0.002, -0.001), cv2.projectPoints),
        ("equidistant", (-0.05, 0.01, 0, 0), cv2.fisheye.projectPoints),
    ],
)
def test_undistorting_a_pixel_gives_the_ray_that_made_it(model, d, distort):
    xy = np.random.default_rng(0).uniform(-0.75, 0.75, (200, 2))
    rays = np.column_stack([xy, np.ones(len(xy))])[:, None]
    pixel_uv = distort(rays, np.zeros(3), np.zeros(3), K, np.array(d, float))[0]
    rectifier = Rectifier(Lens(640, 480, tuple(K.ravel()), model, d))
    np.testing.assert_allclose(rectifier.undistort(pixel_uv.reshape(-1, 2)), xy, atol=1e-4)
