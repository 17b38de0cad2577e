"""The rig of `scenes.py`, with a distorting lens, as each tool writes it."""

import json

COEFFICIENTS = (-0.3, 0.08, 0.001, 0.002)
_D = "-0.3, 0.08, 0.001, 0.002"
_MOUNT = "camera_from_lidar: [0, -1, 0, 0, 0, 0, -1, -0.125, 1, 0, 0, -0.25]\n"


def _opencv(name, rows, columns, data):
    return (
        f"{name}: !!opencv-matrix\n  rows: {rows}\n  cols: {columns}\n  dt: d\n  data: [{data}]\n"
    )


_K = "160., 0., 96., 0., 160., 64., 0., 0., 1."
BY_TOOL = {
    "kalibr.yaml": "".join(
        f"cam{number}:\n  camera_model: pinhole\n  intrinsics: [{focal}, {focal}, 96, 64]\n"
        f"  distortion_model: radtan\n  distortion_coeffs: [{_D}]\n  resolution: [192, 128]\n"
        f"  rostopic: {topic}\n"
        for number, (focal, topic) in enumerate([(500, "/rear/image"), (160, "/camera/image_raw")])
    )
    + _MOUNT,
    "opencv.yml": "%YAML:1.0\n---\n"
    + _opencv("cameraMatrix", 3, 3, _K)
    + _opencv("distCoeffs", 1, 5, f"{_D}, 0.")
    + _MOUNT,
    "opencv.xml": '<?xml version="1.0"?>\n<opencv_storage>\n<image_width>192</image_width>\n'
    '<image_height>128</image_height>\n<camera_matrix type_id="opencv-matrix"><rows>3</rows>'
    f"<cols>3</cols><data>\n{_K.replace(',', '')}</data></camera_matrix>\n"
    f"<dist_coeffs>{_D.replace(',', '')} 0.</dist_coeffs>\n"
    "<camera_from_lidar>0 -1 0 0 0 0 -1 -0.125 1 0 0 -0.25</camera_from_lidar>\n"
    "</opencv_storage>\n",
    "autoware.yaml": "%YAML:1.0\n---\n"
    + _opencv(
        "CameraExtrinsicMat", 4, 4, "0, 0, 1, 0.25, -1, 0, 0, 0, 0, -1, 0, -0.125, 0, 0, 0, 1"
    )
    + _opencv("CameraMat", 3, 3, _K)
    + _opencv("DistCoeff", 1, 5, f"{_D}, 0.")
    + "ImageSize: [ 192, 128 ]\n",
    "calib.json": json.dumps(
        {
            "camera": {
                "camera_model": "plumb_bob",
                "distortion_coeffs": [*COEFFICIENTS, 0],
                "intrinsics": [160, 160, 96, 64],
            },
            "results": {"T_lidar_camera": [0.25, 0, -0.125, -0.5, 0.5, -0.5, 0.5]},
        },
        indent=2,
    ),
    "fast_livo.yaml": "/**:\n  ros__parameters:\n    extrin_calib:\n"
    "      Rcl: [0, -1, 0, 0, 0, -1, 1, 0, 0]\n      Pcl: [0, -0.125, -0.25]\n"
    "cam_model: Pinhole\ncam_width: 192\ncam_height: 128\ncam_fx: 160\ncam_fy: 160\ncam_cx: 96\n"
    "cam_cy: 64\ncam_d0: -0.3\ncam_d1: 0.08\ncam_d2: 0.001\ncam_d3: 0.002\n",
}

# The colour camera is 0.05 m to the left of the grey one, and R0_rect is a quarter turn.
_P2, _R0 = "160 0 96 8 0 160 64 0 0 0 1 0", "0 -1 0 1 0 0 0 0 1"
KITTI = {
    "calib/000000.txt": f"P2: {_P2}\nR0_rect: {_R0}\n"
    "Tr_velo_to_cam: 0 0 -1 -0.125 0 1 0 0.05 1 0 0 -0.25\n",
    "calib.txt": f"P2: {_P2}\nTr: 0 -1 0 -0.05 0 0 -1 -0.125 1 0 0 -0.25\n",
    "calib_cam_to_cam.txt": "calib_time: 09-Jan-2012 13:57:47\n"
    f"R_rect_00: {_R0}\nP_rect_02: {_P2}\n",
    "calib_velo_to_cam.txt": "calib_time: 15-Mar-2012 11:37:16\nR: 0 0 -1 0 1 0 1 0 0\n"
    "T: -0.125 0.05 -0.25\ndelta_f: 0 0\n",
}

_ROWS = [[160, 0, 96], [0, 160, 64], [0, 0, 1]]
_NAMED = {"fx": 160, "fy": 160, "cx": 96, "cy": 64}
_OPENCALIB = {
    "img_dist_w": 192,
    "img_dist_h": 128,
    "cam_K": {"rows": 3, "cols": 3, "data": _ROWS},
    "cam_dist": {"rows": 1, "cols": 4, "data": [COEFFICIENTS]},
}
_REALSENSE = {"fx": 160, "fy": 160, "ppx": 96, "ppy": 64, "model": "distortion.brown_conrady"}
# Each file's text, and the distortion that it states.
LENS_ONLY = {
    "bare.txt": (" 1.6e+02\t0\t96\t\n 0\t1.6e+02\t64\t\n 0\t0\t1\t\n", ()),
    "padded.txt": ("160 0 96 0\n0 160 64 0\n0 0 1 0\n0 0 0 1\n", ()),
    "printed.txt": ("[[160.   0.  96.]\n [  0. 160.  64.]\n [  0.   0.   1.]]", ()),
    "four.txt": ("# fx fy cx cy\n160, 160, 96, 64", ()),
    "rows.json": (json.dumps(_ROWS, indent=1), ()),
    "y_up.txt": ("160 0 96\n0 -160 64\n0 0 1", ()),
    "open3d.json": (
        json.dumps(
            {"width": 192, "height": 128, "intrinsic_matrix": [160, 0, 0, 0, 160, 0, 96, 64, 1]}
        ),
        (),
    ),
    "replica.json": (json.dumps({"camera": {"w": 192, "h": 128, **_NAMED, "scale": 6553.5}}), ()),
    "realsense.json": (
        json.dumps({"depth": {"fx": 90}, "color": _REALSENSE | {"coeffs": [*COEFFICIENTS, 0]}}),
        COEFFICIENTS,
    ),
    "orb_slam.yaml": (
        '%YAML:1.0\nCamera.type: "PinHole"\n'
        + "".join(f"Camera1.{key}: {value}\n" for key, value in _NAMED.items())
        + "Camera1.k1: -0.3\nCamera1.k2: 0.08\nCamera1.p1: 0.001\nCamera1.p2: 0.002\n"
        + "Camera.width: 192\nCamera.height: 128\nORBextractor.scaleFactor: 1.2\n",
        COEFFICIENTS,
    ),
    "sensor.yaml": (
        "%YAML:1.0\nsensor_type: camera\nT_BS: {cols: 4, rows: 4, data: [1, 0, 0, 0]}\n"
        "resolution: [192, 128]\ncamera_model: pinhole\nintrinsics: [160, 160, 96, 64] #fu, fv\n"
        f"distortion_model: radial-tangential\ndistortion_coefficients: [{_D}]\n",
        COEFFICIENTS,
    ),
    "opencalib.json": (json.dumps({"front-intrinsic": {"param": _OPENCALIB}}), COEFFICIENTS),
}
