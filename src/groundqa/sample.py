"""The demo's recording: a short walk, re-projected from a real photograph by its measured depth.

The scene is "Motorcycle" of the Middlebury 2014 stereo data set (D. Scharstein, H. Hirschmüller,
Y. Kitajima, G. Krathwohl, N. Nešić, X. Wang and P. Westling), which scikit-image ships. What the
photograph hides is painted over in the pictures, and has no points.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.spatial.transform import Rotation

from groundqa.files.durable import write_bytes
from groundqa.files.images import Image, encode_jpeg
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Matrix, Pose, invert
from groundqa.sources.formats.memory2 import writer
from groundqa.sources.formats.memory2.writer import Row
from groundqa.sources.streams.messages import Transform

SAMPLE_SPEC = {
    "objects": [
        "motorcycle",
        "motorcycle headlight",
        "motorcycle engine",
        "motorcycle seat",
        "motorcycle kickstand",
        "red storage bin",
        "shelving unit",
        "cardboard box",
    ],
    "families": [
        "horizontal_direction",
        "compare_left_right",
        "object_distance",
        "point_to_object",
    ],
}


def camera_pose(x_m: float, y_m: float, z_m: float, turn_deg: float, tilt_deg: float) -> Pose:
    """A camera that is turned right and tilted down, in a world with x right, y ahead and z up."""
    turned = Rotation.from_euler("xz", [-90 - tilt_deg, -turn_deg], degrees=True)
    return Pose(x_m, y_m, z_m, *turned.as_quat().tolist())


# The calibration is the one that scikit-image documents for its quarter-size copy. The camera's
# height and tilt are those of the floor in its depth.
PHOTO_CAMERA = Pinhole(994.978, 994.978, 311.193, 254.877, 741, 500)
PHOTO_POSE = camera_pose(0, 0, 1.08, 0, 14.9)
_DISPARITY_OFFSET_PX, _BASELINE_M = 31.086, 0.193001

_CAMERA = Pinhole(1000, 1000, 352, 240, 704, 480)
# The camera stoops as it nears, which uncovers less. Each view stays within the photograph.
_WALK = (
    (0.00, 0.00, 1.08, 3.4, 14.6),
    (0.01, 0.10, 1.06, 2.3, 14.2),
    (0.02, 0.20, 1.04, 4.5, 14.2),
    (0.03, 0.30, 1.02, 5.0, 14.6),
    (0.03, 0.40, 1.00, 2.8, 14.3),
)
_PIXELS_PER_POINT = 3
_SAME_SURFACE = 0.03  # of the depth
_START_TS = 1_400_000_000.0

_Floats = NDArray[np.float64]


def write_sample_recording(path: Path, frames: int | None = None) -> Path:
    """Write the walk's pictures, points and poses as a Memory2 file.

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
    photo, camera = _Photograph(), _CAMERA
    size = camera.width, camera.height
    lens = Lens(*size, (camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1))
    for index, step in enumerate(_WALK[:frames]):
        ts, pose = _START_TS + index, camera_pose(*step)
        image_rgb, points_xyz = photo.view(invert(pose.matrix()) @ PHOTO_POSE.matrix())
        jpeg = encode_jpeg(image_rgb)
        yield Row("color_image", ts, writer.jpeg_message(ts, "camera", jpeg, *size))
        yield Row("camera_info", ts, writer.camera_info_message(ts, "camera", lens))
        yield Row("lidar", ts, writer.cloud_message(ts, "depth", points_xyz))
        mount = Transform(ts, "camera", "depth", Pose())
        yield Row("tf", ts, writer.tf_message([Transform(ts, "world", "camera", pose), mount]))


class _Photograph:
    def __init__(self) -> None:
        from skimage.data import stereo_motorcycle

        self._image_rgb, _, disparity_px = stereo_motorcycle()  # infinite where it is unmeasured
        measured_m = PHOTO_CAMERA.fx * _BASELINE_M / (disparity_px + _DISPARITY_OFFSET_PX)
        # An outline's blurred pixels move with the nearer side, or they would stay as a ghost.
        self._depth_m = minimum_filter(_with_gaps_filled(measured_m), size=3)
        self._surface_xyz = _unproject(PHOTO_CAMERA, self._depth_m)
        grid = np.s_[::_PIXELS_PER_POINT, ::_PIXELS_PER_POINT]
        self._measured_xyz = _unproject(PHOTO_CAMERA, measured_m)[grid][measured_m[grid] > 0]

    def view(self, camera_from_photo: Matrix) -> tuple[Image, _Floats]:
        """Return the picture from another pose, and the measured points that show in it."""
        surface_xyz = _transform(camera_from_photo, self._surface_xyz.reshape(-1, 3))
        depth_m = _with_gaps_filled(_nearest_depths(surface_xyz))
        photo_xyz = _transform(invert(camera_from_photo), _unproject(_CAMERA, depth_m))
        u, v = (PHOTO_CAMERA.pixels(photo_xyz) - 0.5).astype(np.float32).transpose(2, 0, 1)
        image_rgb = cv2.remap(self._image_rgb, u, v, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
        is_hidden = _is_hidden(photo_xyz, PHOTO_CAMERA, self._depth_m)
        image_rgb = cv2.inpaint(image_rgb, is_hidden.astype(np.uint8), 3, cv2.INPAINT_TELEA)
        points_xyz = _transform(camera_from_photo, self._measured_xyz)
        is_seen = _CAMERA.shows(points_xyz) & ~_is_hidden(points_xyz, _CAMERA, depth_m)
        return np.asarray(image_rgb, np.uint8), points_xyz[is_seen]


def _transform(a_from_b: Matrix, b_xyz: _Floats) -> _Floats:
    return np.asarray(b_xyz @ a_from_b[:3, :3].T + a_from_b[:3, 3])


def _unproject(camera: Pinhole, depth_m: _Floats) -> _Floats:
    return camera.unproject(np.indices(depth_m.shape[::-1]).T, depth_m)


def _nearest_depths(camera_xyz: _Floats) -> _Floats:
    """A depth image, 0 where it is empty. A point covers four pixels, since near surfaces grow."""
    depth_m = np.full((_CAMERA.height + 1, _CAMERA.width + 1), np.inf)
    shown_xyz = camera_xyz[_CAMERA.shows(camera_xyz)]
    u, v = _CAMERA.pixels(shown_xyz).round().astype(int).T
    np.minimum.at(depth_m, (v, u), shown_xyz[:, 2])
    corners = depth_m[1:, 1:], depth_m[1:, :-1], depth_m[:-1, 1:], depth_m[:-1, :-1]
    return np.asarray(np.nan_to_num(np.min(corners, axis=0), posinf=0))


def _with_gaps_filled(depth_m: _Floats) -> _Floats:
    """Give each gap the farthest depth around it, since it was most likely behind something."""
    while not depth_m.all():
        depth_m = np.where(depth_m > 0, depth_m, maximum_filter(depth_m, size=5))
    return depth_m


def _is_hidden(camera_xyz: _Floats, camera: Pinhole, depth_m: _Floats) -> NDArray[np.bool_]:
    pixel_uv = camera.pixels(camera_xyz).astype(int).clip(0, (camera.width - 1, camera.height - 1))
    in_front_m = depth_m[pixel_uv[..., 1], pixel_uv[..., 0]]
    return np.asarray(in_front_m < (1 - _SAME_SURFACE) * camera_xyz[..., 2])
