"""Images, clouds and calibrations as drivers really publish them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from groundqa.errors import FrameError
from groundqa.files.images import encode_jpeg
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.projection import project
from groundqa.geometry.rectification import Lens
from tests.support import bags, scenes
from tests.support.bags import Event
from tests.support.frames import assert_shows_scene
from tests.support.scenes import LENS, START_TS

RGB = scenes.scene_image()
POINTS = scenes.scene_points()


@pytest.fixture
def load_with(open_bag):
    """Loads the scene's one frame with some topics' messages replaced."""

    def load_with(image=None, cloud=None, info=None, image_topic="/camera/image_raw"):
        static, *events = bags.scene_events(1)
        events = [
            Event(event.topic, START_TS, *message) if message else event
            for event, message in zip(events, (info, image, cloud), strict=True)
        ]
        events[1] = events[1]._replace(topic=image_topic)
        return open_bag([static, *events]).load(0)

    return load_with


def mosaic(pattern):
    """ROS names a Bayer pattern by its top-left four pixels, row by row."""
    pixels = np.empty(RGB.shape[:2], np.uint8)
    for place, colour in enumerate(pattern):
        row, column = divmod(place, 2)
        pixels[row::2, column::2] = RGB[row::2, column::2, "rgb".index(colour)]
    return pixels


def yuv422(luma_byte):
    """BT.601 with studio range, which is what UVC cameras send."""
    matrix = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]]
    y, u, v = np.moveaxis(RGB / 255 @ np.transpose(matrix) + [16, 128, 128], 2, 0).round()
    pixels = np.empty((*y.shape, 2), np.uint8)
    pixels[..., luma_byte] = y
    pixels[:, 0::2, 1 - luma_byte], pixels[:, 1::2, 1 - luma_byte] = u[:, 0::2], v[:, 1::2]
    return pixels


def yuv420(order):
    packed = yuv422(luma_byte=0)
    colours = packed[::2, :, 1].reshape(-1, 2)[:, order].reshape(-1, packed.shape[1])
    return np.vstack([packed[..., 0], colours])


def raw(pixels, encoding, **changes):
    return bags.raw_image(START_TS, pixels, encoding, **changes)


def png(pixels, image_format):
    return bags.compressed_image(START_TS, cv2.imencode(".png", pixels)[1], image_format)


WITH_ALPHA = np.dstack([RGB, RGB[..., :1]])
IMAGES = {
    "bgr8": raw(RGB[..., ::-1], "bgr8"),
    "8UC3": raw(RGB[..., ::-1], "8UC3"),
    "rgba8": raw(WITH_ALPHA, "rgba8"),
    "bgra8": raw(WITH_ALPHA[..., [2, 1, 0, 3]], "bgra8"),
    "rgb16": raw(RGB.astype("<u2") << 8, "rgb16"),
    "big-endian": raw((RGB.astype("u2") << 8).astype(">u2"), "rgb16", is_bigendian=1),
    **{name: raw(mosaic(name), f"bayer_{name}8") for name in ("rggb", "bggr", "gbrg", "grbg")},
    "yuv422": raw(yuv422(luma_byte=1), "yuv422"),
    "yuv422_yuy2": raw(yuv422(luma_byte=0), "yuv422_yuy2"),
    "nv12": raw(yuv420([0, 1]), "nv12", height=128),
    "nv21": raw(yuv420([1, 0]), "nv21", height=128),
    "jpeg in an Image": raw(RGB, "jpeg", data=np.frombuffer(encode_jpeg(RGB), np.uint8), step=0),
    "padded rows": raw(np.pad(RGB.reshape(128, -1), ((0, 0), (0, 7))), "rgb8", width=192),
    "no step": raw(RGB, "rgb8", step=0),
    "jpeg": bags.compressed_image(START_TS, encode_jpeg(RGB), "rgb8; jpeg compressed bgr8"),
    "png": png(RGB[..., ::-1], "png"),
    "compressed Bayer": png(mosaic("rggb"), "bayer_rggb8; png compressed "),
}


@pytest.mark.parametrize("name", IMAGES)
def test_images_have_their_true_colours(load_with, name):
    image_rgb = load_with(image=IMAGES[name]).image_rgb
    for box in scenes.BOXES.values():
        inside = np.s_[box.y_min + 3 : box.y_max - 3, box.x_min + 3 : box.x_max - 3]
        np.testing.assert_allclose(image_rgb[inside].astype(int), RGB[inside], atol=3)


def test_a_mono_image_is_grey(load_with):
    assert (load_with(image=raw(RGB[..., 0], "mono8")).image_rgb == RGB[..., :1]).all()


def jpeg_claiming(width, height):
    jpeg = encode_jpeg(RGB)
    size = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:size] + height.to_bytes(2) + width.to_bytes(2) + jpeg[size + 4 :]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (raw(RGB, "h264"), "encoding 'h264' is not supported"),
        (raw(RGB[:100], "rgb8", height=128), "do not hold 192x128 pixels"),
        (raw(RGB, "rgb8", width=2**31), "the limits are"),
        (raw(RGB[:64], "rgb8"), "192x64 but the calibration is for 192x128"),
        (bags.compressed_image(START_TS, jpeg_claiming(16_000, 16_000)), "the limits are"),
        (bags.compressed_image(START_TS, encode_jpeg(RGB)[:-400]), "damaged"),
        (bags.compressed_image(START_TS, b"\0\0\0\1h264"), "neither JPEG nor PNG"),
    ],
)
def test_an_unusable_image_fails_with_its_cause(load_with, image, message):
    with pytest.raises(FrameError, match=message):
        load_with(image=image)


def packed(offsets, number_type, point_step):
    dtype = {"names": list("xyz"), "formats": [number_type] * 3, "offsets": offsets}
    points = np.zeros(len(POINTS), np.dtype(dtype | {"itemsize": point_step}))
    points["x"], points["y"], points["z"] = POINTS.T
    datatype = 8 if "8" in number_type else 7
    layout = [("ring", point_step - 2, 4), *zip("zyx", offsets[::-1], [datatype] * 3, strict=True)]
    return bags.cloud(START_TS, points, layout=layout, is_bigendian=number_type[0] == ">")


HOLES = np.insert(POINTS, [0, 9, 9, 500], [[np.nan] * 3, [1, np.inf, 1]] * 2, axis=0)
PADDED_ROWS = np.pad(POINTS.reshape(4, -1), ((0, 0), (0, 5)))
CLOUDS = {
    "NaN though dense": bags.cloud(START_TS, HOLES),
    "organised": bags.cloud(START_TS, HOLES, height=4, width=248, row_step=248 * 12),
    "row_step 0": bags.cloud(START_TS, HOLES, height=4, width=248, row_step=0),
    "row_step of the whole": bags.cloud(START_TS, HOLES, height=4, width=248),
    "padded rows": bags.cloud(
        START_TS, PADDED_ROWS, height=4, width=247, point_step=12, row_step=247 * 12 + 20
    ),
    "padded points": packed([0, 4, 8], "<f4", 48),
    "unaligned, out of order": packed([13, 1, 7], "<f4", 22),
    "float64": packed([0, 8, 16], "<f8", 32),
    "big-endian": packed([0, 4, 8], ">f4", 16),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_finite_points_are_read_by_name_and_offset(load_with, name):
    np.testing.assert_array_equal(load_with(cloud=CLOUDS[name]).cloud.points_xyz, POINTS)


def test_float64_points_keep_their_precision_and_a_cloud_may_be_empty(load_with):
    assert load_with(cloud=CLOUDS["float64"]).cloud.points_xyz.dtype == np.float64
    assert load_with(cloud=bags.cloud(START_TS, POINTS[:0])).cloud.points_xyz.shape == (0, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layout": [("range", 0, 7)]}, "no numeric field 'x'"),
        ({"width": 989}, "do not hold 989x1 points"),
        ({"point_step": 0}, "do not hold"),
        ({"width": 2**32 - 1, "height": 2**32 - 1}, "the limit is 10,000,000"),
    ],
)
def test_an_unusable_cloud_fails_with_its_cause(load_with, changes, message):
    with pytest.raises(FrameError, match=message):
        load_with(cloud=bags.cloud(START_TS, POINTS, **changes))


def test_zero_r_and_p_mean_no_rotation_and_k(load_with):
    assert not any(LENS.r + LENS.p)
    frame = load_with()
    assert (frame.camera.fx, frame.camera.cx) == (LENS.k[0], LENS.k[2])
    assert_shows_scene(frame)


def distort(model, d, x, y):
    """Where a lens puts the ray (x, y, 1), written out from the models' definitions."""
    r2 = x * x + y * y
    if model == "equidistant":
        angle = np.arctan(np.sqrt(r2))
        bent = angle * (1 + sum(k * angle ** (2 * i + 2) for i, k in enumerate(d)))
        return x * bent / np.sqrt(r2), y * bent / np.sqrt(r2)
    k1, k2, p1, p2, k3, k4, k5, k6 = (*d, *[0] * 8)[:8]
    scale = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    return (
        x * scale + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
        y * scale + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y,
    )


TURNED = tuple(cv2.Rodrigues(np.array([0.02, -0.05, 0.03]))[0].ravel())
ZOOMED = (350, 0, 330, 0, 0, 350, 230, 0, 0, 0, 1, 0)


@pytest.mark.parametrize(
    ("model", "d", "changes"),
    [
        ("equidistant", (-0.07, -0.02, -0.007, 0.009), {}),
        ("equidistant", (0, 0, 0, 0), {}),
        ("equidistant", (-0.07, -0.02, -0.007, 0.009, 0), {"r": TURNED, "p": ZOOMED}),
        ("rational_polynomial", (0.5, -0.2, 0.002, -0.001, 0.05, 0.9, -0.1, 0.02), {}),
        ("Brown Conrady", (-0.25, 0.08, 0.002, -0.001, 0), {}),
        ("", (-0.25, 0.08, 0.002, -0.001), {}),
        (" Plumb_Bob ", (-0.25, 0.08, 0.002, -0.001, 0), {"r": TURNED, "p": ZOOMED}),
        ("plumb_bob", (), {"p": ZOOMED}),
    ],
)
def test_a_point_lands_on_its_own_mark_in_the_rectified_image(load_with, model, d, changes):
    lens = Lens(640, 480, (400, 0, 320, 0, 400, 240, 0, 0, 1), model, d, **changes)
    camera_xyz = np.array([1.1, -0.7, 2.0])
    x, y = distort(model, d, *camera_xyz[:2] / camera_xyz[2])
    rows, columns = np.mgrid[:480, :640]
    mark = 255 * np.exp(-((columns - 400 * x - 320) ** 2 + (rows - 400 * y - 240) ** 2) / 8)
    lidar_xyz = (scenes.LIDAR_FROM_CAMERA.matrix() @ [*camera_xyz, 1])[None, :3]
    frame = load_with(
        raw(mark.astype(np.uint8), "mono8"),
        bags.cloud(START_TS, lidar_xyz),
        bags.camera_info(START_TS, lens),
    )
    [pixel_uv] = project(
        frame.cloud.points_xyz, frame.cloud.camera_from_cloud, frame.camera
    ).pixel_uv
    brightest_uv = cv2.minMaxLoc(frame.image_rgb[..., 0])[3]
    np.testing.assert_allclose(brightest_uv, pixel_uv, atol=1)


def test_an_image_rect_topic_is_not_rectified_again(load_with):
    info = bags.camera_info(START_TS, replace(LENS, d=(-0.3, 0.1, 0, 0, 0)))
    assert (load_with(info=info).image_rgb != RGB).any()
    assert (load_with(info=info, image_topic="/camera/image_rect_color").image_rgb == RGB).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k": (0,) * 9}, "not calibrated"),
        ({"model": "omni"}, "'omni' is not one of"),
        ({"model": "equidistant", "d": (0.1,) * 5}, "takes 4 distortion coefficients"),
        ({"d": (np.nan,) * 5}, "not finite"),
        ({"r": (1,) * 9}, "not a rotation"),
    ],
)
def test_an_unusable_calibration_names_the_fix(load_with, changes, message):
    with pytest.raises(FrameError, match=f"{message}.*--calibration"):
        load_with(info=bags.camera_info(START_TS, replace(LENS, **changes)))


SENSOR = Lens(500, 300, (320, 0, 232, 0, 320, 148, 0, 0, 1))
WINDOW = {"x_offset": 40, "y_offset": 20, "width": 384, "height": 256}
BINNED = {"binning_x": 2, "binning_y": 2}


@pytest.mark.parametrize(
    ("lens", "changes"),
    [
        pytest.param(SENSOR, BINNED | {"roi": WINDOW}, id="cropped and binned"),
        pytest.param(Lens(384, 256, (320, 0, 192, 0, 320, 128, 0, 0, 1)), BINNED, id="binned"),
        pytest.param(LENS, BINNED, id="binning that K allows for"),
        pytest.param(replace(LENS, width=0, height=0), {}, id="no size"),
        pytest.param(replace(LENS, model="Inverse Brown Conrady", d=(0,) * 5), {}, id="RealSense"),
    ],
)
def test_the_calibration_is_fitted_to_the_image_that_is_sent(load_with, lens, changes):
    frame = load_with(info=bags.camera_info(START_TS, lens, **changes))
    assert frame.camera == Pinhole(160, 160, 96, 64, 192, 128)
    assert_shows_scene(frame)
