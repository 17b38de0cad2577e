import json

import numpy as np
import pytest
import yaml

from groundqa.errors import InputError
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import invert
from groundqa.sources.calibration import load_calibration
from groundqa.sources.registry import RecordingOptions, open_source
from tests.support import bags, calibrations, scenes
from tests.support.frames import assert_shows_scene

CAMERA = """\
image_width: 192
image_height: 128
camera_name: caméra avant
camera_matrix:
  rows: 3
  cols: 3
  data: [160., 0., 96., 0., 160., 64., 0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0, 0, 1e-12, 0, 0]
"""
MATRIX = """\
camera_from_lidar:
  - [0, -1, 0, 0]
  - [0, 0, -1, -0.125]
  - [1, 0, 0, -0.25]
  - [0, 0, 0, 1]
"""
POSE = "camera_from_lidar: {translation: [0, -0.125, -0.25], rotation_xyzw: [0.5, -0.5, 0.5, 0.5]}"
CLEAN = CAMERA + MATRIX
OPENCV = "%YAML:1.0\n---\n" + CLEAN.replace("_matrix:", "_matrix: !!opencv-matrix\n  dt: d")
ECHO = f"""\
header: {{frame_id: camera}}
height: 128
width: 192
distortion_model: "plumb_bob"
D: [0, 0, 1e-12, 0, 0]
K: [160, 0, 96, 0, 160, 64, 0, 0, 1]
roi: {{height: 0, width: 0}}
---
{POSE}
"""
SAVED = {
    "clean": CLEAN.encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "ANSI": CLEAN.encode("cp1252"),
    "blank lines": ("\n\n" + CLEAN.replace("\n", "  \n\n")).encode(),
    "tabs": CLEAN.replace("  ", "\t").replace(": ", ":\t").encode(),
    "no-break spaces": CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
    "typeset minus": CLEAN.replace("-1", "\N{MINUS SIGN}1").encode(),
    "OpenCV": OPENCV.encode(),
    "topic echo": ECHO.encode(),
    "JSON": json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "étalonnage du robot.yaml"


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(path, name):
    path.write_bytes(SAVED[name])
    calibration = load_calibration(path)
    assert calibration.lens == Lens(192, 128, scenes.LENS.k, "plumb_bob", (0, 0, 1e-12, 0, 0))
    expected = invert(scenes.LIDAR_FROM_CAMERA.matrix())
    np.testing.assert_allclose(calibration.camera_from_lidar, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected camera_matrix"),
        ("[a, b]", "expected camera_matrix"),
        ("160 0 96\n0 160 64", "6 bare numbers are no lens"),
        ("160,5 0 96\n0 160,5 64\n0 0 1", "a point for decimals"),
        ("0 -1 0 0\n0 0 -1 0\n1 0 0 0\n0 0 0 1", "give it as camera_from_lidar"),
        ("left: {fx: 160}\nright: {fx: 161}", "several cameras have an fx"),
        ("fx: 160\nfy: 160\ncx: 96", "fx, fy, cx and cy must hold only numbers"),
        (CLEAN.replace("[160.", "[-160."), "fx is negative; write 160"),
        (CLEAN + "width: 640", "image_width is given twice"),
        (CLEAN.replace("image_height: 128", ""), "image_height is missing"),
        (CLEAN.replace("192", "1.920"), "image_width must be a whole number"),
        (CLEAN.replace("160.,", "160,5,"), "camera_matrix must have 9 numbers, not 11"),
        (CLEAN.replace("1e-12", "0,25"), "distortion_coefficients has 6 numbers.*point"),
        (CLEAN.replace("96.", "'96,0'"), "only numbers"),
        (CLEAN.replace("96.", ".nan"), "only numbers|not finite"),
        (CLEAN.replace("96., 0., 160., 64., 0., 0.", "96, 0, 160, 64, 96, 64"), "row by row"),
        (CLEAN.replace("plumb_bob", "double_sphere"), "'double_sphere' is not one of"),
        (CLEAN.replace("distortion_coefficients", "distortion_coeficients"), "did you mean"),
        (CLEAN.replace("camera_from_lidar", "lidar_from_camera"), "takes LiDAR points into"),
        (MATRIX.replace("[0, -1,", "[0, 1,"), "not a rotation"),
        (MATRIX.replace("[0, 0, 0, 1]", "[0, 0.1, 0.2, 1]"), "row by row"),
        (POSE.replace("rotation_xyzw", "rotation"), "scalar last"),
        (CLEAN.replace("distortion_coefficients", "lens_distortion"), "key 'lens_distortion'"),
        (CLEAN + "camera_model: fisheye", "disagree on whether the lens is a fisheye"),
        (CLEAN + "camera_model: omni", "'omni' is not supported"),
        (calibrations.BY_TOOL["kalibr.yaml"], "keep only the camera in use"),
        (calibrations.BY_TOOL["autoware.yaml"] + MATRIX, "beside Autoware's own transform"),
        (calibrations.BY_TOOL["calib.json"].replace('"T_', '"init_T_'), "calibrate step"),
        (calibrations.KITTI["calib_velo_to_cam.txt"], "join calib_cam_to_cam.txt and"),
        (POSE.replace("0.5]", "5]"), "not a unit quaternion"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(path, text, message):
    path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"robot.yaml: .*({message})"):
        load_calibration(path)


@pytest.mark.parametrize(
    ("text", "lacking"),
    [
        (CAMERA, ["/camera/camera_info"]),
        (POSE, ["/tf_static"]),
        (CLEAN, ["/camera/camera_info", "/tf_static"]),
    ],
)
def test_the_file_fills_in_what_a_bag_lacks(open_bag, path, text, lacking):
    path.write_text(text, encoding="utf-8")
    events = [event for event in bags.scene_events(1) if event.topic not in lacking]
    assert_shows_scene(open_bag(events, calibration=str(path)).load(0))


def test_the_file_corrects_a_recording_and_is_read_again_when_it_changes(scene, path):
    options = RecordingOptions(calibration=str(path))
    for focal_px in (170, 1600):
        path.write_text(CLEAN.replace("160.", str(focal_px)), encoding="utf-8")
        frame = open_source(scene, options).load(0)
        assert (frame.camera.fx, frame.cloud.transform_source) == (focal_px, "calibration file")


@pytest.mark.parametrize("name", calibrations.BY_TOOL)
def test_each_tools_file_gives_the_same_lens_and_direction_of_transform(open_bag, tmp_path, name):
    (tmp_path / name).write_text(calibrations.BY_TOOL[name])
    events = [e for e in bags.scene_events(1) if e.topic in ("/camera/image_raw", "/points")]
    source = open_bag(events, calibration=str(tmp_path / name))
    frame, lens = source.load(0), source.calibration.lens
    assert (lens.k, lens.d[:4], source.warnings) == (scenes.LENS.k, calibrations.COEFFICIENTS, [])
    expected = invert(scenes.LIDAR_FROM_CAMERA.matrix())
    np.testing.assert_allclose(frame.cloud.camera_from_cloud, expected, atol=1e-12)


@pytest.mark.parametrize("name", calibrations.LENS_ONLY)
def test_each_file_of_a_lens_alone_gives_the_same_lens(tmp_path, name):
    text, coefficients = calibrations.LENS_ONLY[name]
    (tmp_path / name).write_text(text)
    lens = load_calibration(tmp_path / name).lens
    assert (lens.k, lens.d[:4]) == (scenes.LENS.k, coefficients)
    assert (lens.width, lens.height) in ((0, 0), (192, 128))


@pytest.mark.parametrize(
    ("line", "model"),
    [("camera_model: fisheye", "fisheye"), ("fisheye_model: 1", "equidistant"), ("", "")],
)
def test_a_fisheye_is_known_by_other_keys_and_four_bare_coefficients_are_doubted(path, line, model):
    path.write_text(f"camera_matrix: {list(scenes.LENS.k)}\ndist_coeffs: [0.04, 0, 0, 0]\n{line}")
    calibration = load_calibration(path)
    assert (calibration.lens.model, calibration.lens_doubt is None) == (model, bool(line))


def test_a_kitti_file_is_refused_for_images_that_may_be_distorted(open_bag, path):
    path.write_text(calibrations.KITTI["calib.txt"])
    with pytest.raises(InputError, match=r"KITTI calibration has no distortion.*--rectified"):
        _ = open_bag(bags.scene_events(1), calibration=str(path)).warnings
    with pytest.raises(InputError, match="KITTI calibration has no distortion"):
        open_bag(bags.scene_events(1), calibration=str(path), check_placement=False).load(0)
    assert open_bag(bags.scene_events(1), calibration=str(path), rectified=True).warnings == []
