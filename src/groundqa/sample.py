"""The demo's recording, built from a real photograph and its measured depth.

The scene is "Motorcycle" of the Middlebury 2014 stereo data set (D. Scharstein, H. Hirschmüller,
Y. Kitajima, G. Krathwohl, N. Nešić, X. Wang and P. Westling), which scikit-image ships.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from groundqa.files.durable import write_bytes
from groundqa.files.images import encode_jpeg
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Pose
from groundqa.sources.formats.memory2 import writer
from groundqa.sources.formats.memory2.writer import Row
from groundqa.sources.streams.messages import Transform

SAMPLE_SPEC = {
    "objects": ["motorcycle", "headlight", "cardboard box"],
    "families": [
        "presence",
        "horizontal_direction",
        "image_coverage",
        "object_distance",
        "object_height",
        "point_to_object",
    ],
}

# The calibration that scikit-image documents for its quarter-size copy.
_FOCAL_PX, _CX, _CY = 994.978, 311.193, 254.877
_DISPARITY_OFFSET_PX, _BASELINE_M = 31.086, 0.193001

_CROPS_XYXY = (
    (0, 0, 741, 500),
    (0, 60, 440, 500),
    (341, 0, 741, 480),
    (400, 80, 741, 400),
    (420, 0, 741, 250),
    (90, 30, 741, 500),
)
_VIEWS = [(crop, is_mirrored) for is_mirrored in (False, True) for crop in _CROPS_XYXY]
_PIXELS_PER_POINT = 3
_START_TS = 1_400_000_000.0


def write_sample_recording(path: Path, frames: int | None = None) -> Path:
    """Crops of the photograph and then their mirror images, each with its true intrinsics.

    `frames` keeps only the first few. The bytes are the same every time.
    """
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / "sample.db"
        writer.write_memory2(draft, _rows(frames))
        content = draft.read_bytes()
    if not (path.is_file() and path.read_bytes() == content):
        write_bytes(path, content)
    return path


def _rows(frames: int | None) -> Iterator[Row]:
    from skimage.data import stereo_motorcycle

    image_rgb, _, disparity_px = stereo_motorcycle()
    points_xyz = _triangulate(disparity_px)
    for index, ((left, top, right, bottom), is_mirrored) in enumerate(_VIEWS[:frames]):
        ts, width, height = _START_TS + index, right - left, bottom - top
        sideways, cx = (-1, right - _CX) if is_mirrored else (1, _CX - left)
        jpeg = encode_jpeg(np.ascontiguousarray(image_rgb[top:bottom, left:right][:, ::sideways]))
        lens = Lens(width, height, (_FOCAL_PX, 0, cx, 0, _FOCAL_PX, _CY - top, 0, 0, 1))
        yield Row("color_image", ts, writer.jpeg_message(ts, "camera", jpeg, width, height))
        yield Row("camera_info", ts, writer.camera_info_message(ts, "camera", lens))
        yield Row("lidar", ts, writer.cloud_message(ts, "depth", points_xyz * (sideways, 1, 1)))
        yield Row("tf", ts, writer.tf_message([Transform(ts, "depth", "camera", Pose())]))


def _triangulate(disparity_px: NDArray[np.float32]) -> NDArray[np.float64]:
    """(N, 3) points in the camera's frame, through the centres of a grid of measured pixels."""
    thinned = disparity_px[::_PIXELS_PER_POINT, ::_PIXELS_PER_POINT]
    measured = np.isfinite(thinned)
    v, u = (axis * _PIXELS_PER_POINT + 0.5 for axis in np.nonzero(measured))
    z = _FOCAL_PX * _BASELINE_M / (thinned[measured] + _DISPARITY_OFFSET_PX)
    return np.stack([(u - _CX) * z / _FOCAL_PX, (v - _CY) * z / _FOCAL_PX, z], axis=1)
