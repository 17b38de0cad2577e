"""Other tools' calibration files, each put into our keys and our direction of transform."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from groundqa.geometry.transforms import Matrix, invert
from groundqa.sources.calibration.fields import TRANSFORM, numbers_of, states_matrix, transform_of
from groundqa.sources.tables import numbers_in

Fields = dict[str, Any]

_KITTI_LINE = re.compile(r"^ *(\w+):? +([-+.\d][^\n]*)$", re.MULTILINE)
_MAX_NESTING = 4
_COLOUR = re.compile("colou?r|rgb", re.IGNORECASE)
_FISHEYE = re.compile("fisheye|kannala|equidistant", re.IGNORECASE)
_OTHER_NAMES = {
    "fl_x": "fx",
    "fl_y": "fy",
    "ppx": "cx",
    "ppy": "cy",
    "w": "width",
    "h": "height",
    "coeffs": "d",
    "distortion": "d",
    "model": "distortion_model",
}


def translate(document: Any, image_topic: str) -> tuple[str, Any]:
    """The tool's name and its values. A camera_from_lidar added to its file is kept."""
    if isinstance(document, list) and document and isinstance(document[0], list):
        return "", _bare(numbers_of(document, "the matrix"))
    if not isinstance(document, dict):
        return "", document
    nested = dict(_items(document))
    if any(re.fullmatch(r"cam\d+", str(key)) for key in document):
        tool, fields = "Kalibr", _kalibr(document, image_topic)
    elif "CameraMat" in document or "CameraExtrinsicMat" in document:
        tool, fields = "Autoware", _autoware(document)
    elif isinstance(document.get("camera"), dict) and "intrinsics" in document["camera"]:
        tool, fields = "direct_visual_lidar_calibration", _direct_visual_lidar(document)
    elif nested.keys() & {"Rcl", "Pcl", "cam_fx"}:
        tool, fields = "FAST-LIVO", _fast_livo(document)
    elif "img_dist_w" in nested:
        tool, fields = "OpenCalib", _opencalib(document)
    elif states_matrix(document):
        return "", document
    elif "intrinsics" in document and not isinstance(document["intrinsics"], dict):
        return "EuRoC", _with_intrinsics_list(document)
    else:
        return "", _by_named_numbers(document) or document
    added = {key: document[key] for key in document if key == TRANSFORM}
    if added.keys() & fields.keys():
        raise ValueError(f"{TRANSFORM} is given beside {tool}'s own transform; keep one")
    return tool, fields | added


def from_kitti(text: str) -> Fields | None:
    """The left colour camera's, from the object, tracking, odometry or raw data's files."""
    lines = _kitti_lines(text)

    def matrix(columns: int, *keys: str) -> Matrix | None:
        key = next((key for key in keys if key in lines), None)
        if key is None:
            return None
        return np.reshape(numbers_of(lines[key], key, 3 * columns), (3, columns))

    if not lines.keys() & {"P0", "P2", "P_rect_02", "Tr_velo_to_cam", "delta_f"}:
        return None
    p = matrix(4, "P2", "P_rect_02")
    if p is None:
        raise ValueError(
            "this KITTI calibration has no P2 or P_rect_02; of the raw data, join "
            "calib_cam_to_cam.txt and calib_velo_to_cam.txt into one file"
        )
    fields = {"camera_matrix": p[:, :3].tolist(), "projection_matrix": p.tolist()}
    camera_from_velodyne = matrix(4, "Tr_velo_to_cam", "Tr_velo_cam", "Tr")
    rotation, shift = matrix(3, "R"), matrix(1, "T")
    if rotation is not None and shift is not None:
        camera_from_velodyne = np.hstack([rotation, shift])
    if camera_from_velodyne is not None:
        rectification = matrix(3, "R0_rect", "R_rect", "R_rect_00")
        if rectification is None and "Tr" not in lines:  # which alone includes it
            raise ValueError("this KITTI calibration has no R0_rect, R_rect or R_rect_00")
        rectification = np.eye(3) if rectification is None else rectification
        fields[TRANSFORM] = (rectification @ camera_from_velodyne).tolist()
    return fields


def kitti_transform(text: str) -> Matrix:
    """The R and T of one of the raw data's files."""
    lines = _kitti_lines(text)
    rotation, shift = (numbers_of(lines.get(key, []), key, n) for key, n in (("R", 9), ("T", 3)))
    return transform_of(np.column_stack([np.reshape(rotation, (3, 3)), shift]).tolist(), "R and T")


def _kitti_lines(text: str) -> dict[str, list[str]]:
    lines: dict[str, list[str]] = {}
    for key, rest in _KITTI_LINE.findall(text):
        lines[key] = [*lines.get(key, []), *rest.split()]  # so that one given twice is refused
    return lines


def from_bare_matrix(text: str) -> Fields | None:
    """A file of numbers alone: K as 3x3, 3x4 or 4x4, or fx, fy, cx and cy."""
    rows = [numbers_in(line) for line in text.splitlines()]
    if None in rows or not any(rows):
        return None
    return _bare([number for row in rows for number in row or ()])


def _bare(numbers: Sequence[float]) -> Fields:
    if len(numbers) == 4 and min(numbers[0], abs(numbers[1]), *numbers[2:]) > 1:
        return _pinhole(numbers, None)
    if len(numbers) not in (9, 12, 16):
        raise ValueError(
            f"{len(numbers)} bare numbers are no lens; write fx fy cx cy or the 3x3 matrix K, "
            "with a point for decimals"
        )
    matrix = np.reshape(numbers, (3, 3) if len(numbers) == 9 else (-1, 4))
    if not abs(matrix[0, 0]) > 1.001:
        raise ValueError(
            "this matrix has no focal length in pixels; if it is a transform, which way it goes is "
            f"in doubt, so give it as {TRANSFORM}"
        )
    fields = {"k": matrix[:3, :3].tolist()}
    return fields | {"p": matrix[:3].tolist()} if matrix[:3, 3:].any() else fields


def _opencalib(document: Fields) -> Fields:
    sensors = [each["param"] for each in document.values() if _has(each, "param")]
    cameras = [each for each in sensors if _has(each, "cam_K")]
    if len(cameras) != 1:
        raise ValueError("expected one camera with cam_K; keep only the camera in use")
    names = {"cam_K": "k", "cam_dist": "d", "img_dist_w": "width", "img_dist_h": "height"}
    return {ours: cameras[0].get(key) for key, ours in names.items()}


def _with_intrinsics_list(document: Fields) -> Fields:
    """EuRoC's sensor.yaml, or one camera cut from Kalibr's file. T_BS places it on the body."""
    others = {key: value for key, value in document.items() if key != "intrinsics"}
    numbers = numbers_of(document["intrinsics"], "intrinsics", 4, 9)
    return others | {"k": _pinhole(numbers, None)["k"] if len(numbers) == 4 else list(numbers)}


def _by_named_numbers(document: Fields) -> Fields | None:
    """fx, fy, cx and cy under keys of their own, as ORB-SLAM, RealSense and Replica write them."""
    cameras = [each for each in mappings(document) if "fx" in map(_plain_name, each)]
    if len(cameras) > 1:
        cameras = [each for key, each in document.items() if _COLOUR.search(str(key))]
        if len(cameras) != 1 or not isinstance(cameras[0], dict):
            raise ValueError("several cameras have an fx; keep only the one in use")
    if not cameras:
        return None
    values: Fields = {}
    for key, value in cameras[0].items():
        if values.setdefault(_plain_name(key), value) != value:
            raise ValueError(f"{key} is given twice, with different values; keep one")
    intrinsics = [values.pop(name, None) for name in ("fx", "fy", "cx", "cy")]
    fields = {key: document[key] for key in document if key == TRANSFORM} | values
    models = (fields.get(key) for key in ("type", "camera_model", "distortion_model"))
    is_fisheye = any(_FISHEYE.search(str(model)) for model in models)
    names = (
        ("k1", "k2", "k3", "k4") if is_fisheye else ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
    )
    if fields.keys() & set(names):
        fields["d"] = [fields.pop(name, 0) for name in names]
    if is_fisheye:
        fields |= {"distortion_model": "equidistant", "camera_model": ""}
    elif model := fields.get("distortion_model"):
        fields["distortion_model"] = str(model).removeprefix("distortion.")  # pyrealsense2's
    return fields | {"k": _pinhole(intrinsics, None)["k"]}


def _plain_name(key: object) -> str:
    name = re.sub(r"^camera1?\.|^(colou?r|rgb)_", "", str(key).lower())
    return _OTHER_NAMES.get(name, name)


def _has(value: Any, key: str) -> bool:
    return isinstance(value, dict) and key in value


def mappings(mapping: Fields, depth: int = _MAX_NESTING) -> Iterator[Fields]:
    yield mapping
    for value in mapping.values() if depth else ():
        if isinstance(value, dict):
            yield from mappings(value, depth - 1)


def _kalibr(document: Fields, image_topic: str) -> Fields:
    cameras = [camera for camera in document.values() if isinstance(camera, dict)]
    cameras = [camera for camera in cameras if "intrinsics" in camera]
    if len(cameras) > 1:
        topics = [str(camera.get("rostopic")).strip("/") for camera in cameras]
        used = f"{image_topic.strip('/')}/"
        cameras = [
            c for c, topic in zip(cameras, topics, strict=True) if used.startswith(f"{topic}/")
        ]
    if len(cameras) != 1:
        raise ValueError(
            "no one camera of this Kalibr file has intrinsics and the images' rostopic; keep only "
            "the camera in use"
        )
    (camera,) = cameras
    if camera.get("camera_model", "pinhole") != "pinhole":
        raise ValueError(
            f"Kalibr's camera_model {camera['camera_model']!r:.40} is not supported; calibrate "
            "as pinhole-radtan or pinhole-equi"
        )
    fields = _pinhole(camera["intrinsics"], camera.get("distortion_coeffs"))
    fields |= {
        "image_size": camera.get("resolution"),
        "distortion_model": camera.get("distortion_model"),
    }
    # T_cam_imu places the IMU, not the LiDAR, so it is of no use here.
    mount = camera.get(TRANSFORM, camera.get("T_cam_lidar"))
    return fields if mount is None else fields | {TRANSFORM: mount}


def _autoware(document: Fields) -> Fields:
    names = {"CameraMat": "k", "DistCoeff": "d", "DistModel": "distortion_model"}
    fields = {ours: document[key] for key, ours in names.items() if key in document}
    if fields:
        fields["image_size"] = document.get("ImageSize")
    if "CameraExtrinsicMat" in document:  # the camera's pose in the LiDAR's frame
        pose = transform_of(document["CameraExtrinsicMat"], "CameraExtrinsicMat")
        fields[TRANSFORM] = invert(pose).tolist()
    return fields


def _direct_visual_lidar(document: Fields) -> Fields:
    camera = document["camera"]
    fields = _pinhole(camera["intrinsics"], camera.get("distortion_coeffs"))
    fields["distortion_model"] = camera.get("camera_model")
    return fields | direct_visual_lidar_mount(document)


def direct_visual_lidar_mount(document: Fields) -> Fields:
    results = document.get("results")
    if not (isinstance(results, dict) and "T_lidar_camera" in results):
        raise ValueError("results.T_lidar_camera is missing; run that tool's calibrate step first")
    pose = numbers_of(results["T_lidar_camera"], "T_lidar_camera", 7)
    lidar_from_camera = transform_of({"translation": pose[:3], "rotation_xyzw": pose[3:]})
    return {TRANSFORM: invert(lidar_from_camera).tolist()}


def _fast_livo(document: Fields) -> Fields:
    """Rcl and Pcl take LiDAR points into the camera. The lens is the cam_ keys of a second file."""
    values: Fields = {}
    for key, value in _items(document):
        if re.match("Rcl|Pcl|cam_", str(key)) and values.get(key, value) != value:
            raise ValueError(f"{key} is given twice, with different values; keep one")
        values[key] = value
    fields: Fields = {}
    if "cam_fx" in values:
        model = str(values.get("cam_model", "Pinhole")).lower().removesuffix("camera")
        names = (
            ("k1", "k2", "k3", "k4") if model == "equidistant" else [f"cam_d{n}" for n in range(5)]
        )
        intrinsics = [values.get(f"cam_{name}") for name in ("fx", "fy", "cx", "cy")]
        fields = _pinhole(intrinsics, [values.get(name, 0) for name in names])
        fields["distortion_model"] = "plumb_bob" if model == "pinhole" else model
        fields["image_size"] = [values.get("cam_width"), values.get("cam_height")]
    if values.keys() & {"Rcl", "Pcl"}:
        rotation = np.reshape(numbers_of(values.get("Rcl", []), "Rcl", 9), (3, 3))
        shift = numbers_of(values.get("Pcl", []), "Pcl", 3)
        fields[TRANSFORM] = np.column_stack([rotation, shift]).tolist()
    return fields


def _pinhole(intrinsics: Any, coefficients: Any) -> Fields:
    fx, fy, cx, cy = numbers_of(intrinsics, "the intrinsics fx, fy, cx and cy", 4)
    return {"k": [fx, 0, cx, 0, fy, cy, 0, 0, 1], "d": coefficients}


def _items(mapping: dict[Any, Any], depth: int = _MAX_NESTING) -> Iterator[tuple[Any, Any]]:
    """At any level, since ROS 2 nests parameters under their node."""
    for key, value in mapping.items():
        yield from _items(value, depth - 1) if depth and isinstance(value, dict) else [(key, value)]
