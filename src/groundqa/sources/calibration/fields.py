"""Our calibration file's keys: those of a ROS camera YAML or of OpenCV, and camera_from_lidar."""

import difflib
import re
from dataclasses import replace
from typing import Any

import numpy as np

from groundqa.geometry.rectification import Lens, Rectifier, is_fisheye
from groundqa.geometry.transforms import MAX_OFFSET_M, Matrix, Pose, is_rotation

TRANSFORM = "camera_from_lidar"

# As `camera_calibration` writes each key, then as `ros2 topic echo` and OpenCV's samples do.
_SPELLINGS = {
    "image_width": "width",
    "image_height": "height",
    "image_size": "resolution",
    "camera_matrix": "k mtx intrinsic_matrix cam_k",
    "distortion_model": "",
    "distortion_coefficients": "d dist dist_coeff dist_coeffs distortion_coeffs",
    "rectification_matrix": "r",
    "projection_matrix": "p",
    "camera_model": "model_type",
    "fisheye_model": "fisheye",
    TRANSFORM: "",
}
_KEYS = {
    spelling.replace("_", ""): key
    for key, others in _SPELLINGS.items()
    for spelling in (key, *others.split())
}
_PANORAMIC = "a 360-degree lens is camera_model: equirectangular"
_COEFFICIENT_COUNTS = (0, 4, 5, 8, 12, 14)
_ABOUT_DISTORTION = re.compile(r"dist(?!ance)|coef|radial|(^|[._])[kp][1-6]$")


def known_fields(document: Any) -> dict[str, Any]:
    """Unknown keys are ignored. One that may hold what a known key should is an error."""
    fields, unknown = {}, {}
    for given, value in document.items() if isinstance(document, dict) else ():
        spelling = str(given).strip().lower()
        if (key := _KEYS.get(spelling.replace("_", ""))) in fields:
            raise ValueError(f"{key} is given twice; keep one")
        if key:
            fields[key] = value
        elif meant := difflib.get_close_matches(spelling, _SPELLINGS, 1, 0.85):
            raise ValueError(f"unknown key {given!r}; did you mean {meant[0]}?")
        elif "lidar" in spelling and "cam" in spelling:
            raise ValueError(
                f"unknown key {given!r}; call the transform that takes LiDAR points into the "
                f"camera's optical frame {TRANSFORM}"
            )
        else:
            unknown[spelling] = value
    if "camera_matrix" in fields:
        _refuse_unread_lens(fields, unknown)
    elif not fields.keys() & {"image_width", "image_height", "distortion_coefficients"}:
        if TRANSFORM not in fields:
            raise ValueError(
                f"expected camera_matrix, as in a ROS camera YAML, or {TRANSFORM}, or fx, fy, cx "
                "and cy, or a bare matrix K, or a file of OpenCV, Open3D, EuRoC, OpenCalib, "
                "Kalibr, KITTI, Autoware, FAST-LIVO or direct_visual_lidar_calibration; "
                + _PANORAMIC
            )
        return {TRANSFORM: fields[TRANSFORM]}
    return fields


def states_matrix(document: dict[Any, Any]) -> bool:
    """Whether a key holds K, under any of its spellings."""
    keys = (_KEYS.get(str(key).strip().lower().replace("_", "")) for key in document)
    return "camera_matrix" in keys


def _refuse_unread_lens(fields: dict[str, Any], unknown: dict[str, Any]) -> None:
    for key, value in unknown.items():
        if _ABOUT_DISTORTION.search(key) and not fields.get("distortion_coefficients"):
            raise ValueError(
                f"unknown key {key!r}; call the lens's coefficients distortion_coefficients"
            )
        says_fisheye = isinstance(value, str) and is_fisheye(value) and "name" not in key
        if (says_fisheye or (value and "fisheye" in key)) and not _model(fields):
            raise ValueError(f"unknown key {key!r}; give distortion_model, such as equidistant")


def _model(fields: dict[str, Any]) -> str:
    """The one model that distortion_model, camera_model and OpenCV's fisheye_model agree on."""
    model, camera = (str(fields.get(key) or "") for key in ("distortion_model", "camera_model"))
    flag = str(fields.get("fisheye_model", "")).lower()
    by_flag = {"": "", "0": "plumb_bob", "false": "plumb_bob"}.get(flag, "equidistant")
    names = model, camera if is_fisheye(camera) else "", by_flag  # or it may name a product
    stated = [name for name in names if name]
    if len(set(map(is_fisheye, stated))) > 1:
        raise ValueError(
            "distortion_model, camera_model and fisheye_model disagree on whether the lens is a "
            "fisheye; keep one"
        )
    if re.fullmatch("omni.*|mei|ds|e?ucm|double.?sphere|scaramuzza", camera.lower()):
        raise ValueError(f"camera_model {camera!r} is not supported; calibrate as equidistant")
    if re.match("panoram|equirect|cylindr|360", camera.lower()):
        raise ValueError(f"camera_model {camera!r} is not known; {_PANORAMIC}")
    return next(iter(stated), "")


def numbers_of(value: Any, key: str, *counts: int) -> tuple[float, ...]:
    """From a flat list, a list of rows or a mapping with `data`. No counts allows any."""
    try:
        entries = np.array(value["data"] if isinstance(value, dict) else value, dtype=object)
        numbers = tuple(float(str(entry)) for entry in entries.ravel())
    except (KeyError, ValueError):
        raise ValueError(f"{key} must hold only numbers, with a point for decimals") from None
    if counts and len(numbers) not in counts:
        wanted = " or ".join(map(str, counts))
        raise ValueError(f"{key} must have {wanted} numbers, not {len(numbers)}")
    if isinstance(value, dict) and {"rows", "cols"} <= set(value):
        (rows,), (columns,) = (
            numbers_of(value[side], f"{side} of {key}", 1) for side in ("rows", "cols")
        )
        if rows * columns != len(numbers):
            raise ValueError(
                f"{key} has {len(numbers)} numbers, not its {rows:g} rows of {columns:g}; "
                "write decimals with a point"
            )
    if not all(abs(number) < MAX_OFFSET_M for number in numbers):
        raise ValueError(f"{key} holds a number that is not finite")
    return numbers


def lens_of(fields: dict[str, Any]) -> tuple[Lens, bool]:
    """The lens, and whether its fy was written negative."""

    def matrix(key: str, count: int) -> tuple[float, ...]:
        return numbers_of(fields.get(key) or [0] * count, key, count)

    if not fields.get("camera_matrix"):
        raise ValueError(f"camera_matrix is missing; a ROS camera YAML has it, and {_PANORAMIC}")
    lens = Lens(
        *size_of(fields),
        k=matrix("camera_matrix", 9),
        model=_model(fields),
        d=numbers_of(fields.get("distortion_coefficients") or [], "distortion_coefficients"),
        r=matrix("rectification_matrix", 9),
        p=matrix("projection_matrix", 12),
    )
    if lens.k[2] == lens.k[5] == 0 and not any((*lens.r, *lens.p)):
        # Open3D and MATLAB write K column by column, which its zeros give away.
        lens = replace(lens, k=(*lens.k[0::3], *lens.k[1::3], *lens.k[2::3]))
    if is_y_up := lens.k[4] < 0:
        lens = _with_y_down(lens)
    if lens.k[0] < 0:
        raise ValueError(f"fx is negative; write {-lens.k[0]:g}, unless the images are mirrored")
    if lens.k[6:] != (0, 0, 1):
        raise ValueError("camera_matrix must end in 0, 0, 1; write it row by row")
    if len(lens.d) not in _COEFFICIENT_COUNTS:
        raise ValueError(
            f"distortion_coefficients has {len(lens.d)} numbers, which no model has; "
            "write decimals with a point"
        )
    Rectifier(lens)  # which refuses what it cannot use
    return lens, is_y_up


def _with_y_down(lens: Lens) -> Lens:
    if any(lens.d[2:4]) and not is_fisheye(lens.model):
        raise ValueError(
            "fy is negative, so the signs of the tangential coefficients are in doubt; write fy "
            f"as {-lens.k[4]:g}, with coefficients for a y that points down"
        )
    k, p = list(lens.k), list(lens.p)
    k[4], p[5] = -k[4], abs(p[5])
    return replace(lens, k=tuple(k), p=tuple(p))


def size_of(fields: dict[str, Any]) -> tuple[int, int]:
    """Zeros where the file states none, which leaves it to the images."""
    sides = {key: fields.get(key) for key in ("image_width", "image_height")}
    if not any(sides.values()):
        if not fields.get("image_size"):
            return 0, 0
        sides = dict(
            zip(sides, numbers_of(fields["image_size"], "the image's size", 2), strict=True)
        )
    pixels = []
    for key, value in sides.items():
        if not value:
            raise ValueError(f"{key} is missing; a ROS camera YAML has it")
        (size,) = numbers_of(value, key, 1)
        if size < 1 or size % 1:
            raise ValueError(f"{key} must be a whole number of pixels, not {size:g}")
        pixels.append(int(size))
    return pixels[0], pixels[1]


def transform_of(value: Any, key: str = TRANSFORM) -> Matrix:
    if isinstance(value, dict) and "data" not in value:
        return _from_pose(value)
    numbers = numbers_of(value, key, 12, 16)
    if numbers[12:] not in ((), (0, 0, 0, 1)):
        raise ValueError(f"{key} must end in 0, 0, 0, 1; write it row by row")
    transform = np.reshape((*numbers[:12], 0, 0, 0, 1), (4, 4))
    if not is_rotation(transform[:3, :3]):
        raise ValueError(f"the first three columns of {key} are not a rotation")
    return transform


def _from_pose(value: dict[Any, Any]) -> Matrix:
    if set(value) != {"translation", "rotation_xyzw"}:
        raise ValueError(
            f"give {TRANSFORM} as a 4x4 matrix, or as translation and rotation_xyzw, a "
            "quaternion with its scalar last"
        )
    quaternion = numbers_of(value["rotation_xyzw"], "rotation_xyzw", 4)
    if abs(np.linalg.norm(quaternion) - 1) > 0.01:
        raise ValueError("rotation_xyzw is not a unit quaternion")
    return Pose(*numbers_of(value["translation"], "translation", 3), *quaternion).matrix()
