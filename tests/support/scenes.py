"""A small synthetic recording: three pure-coloured boxes in front of a grey wall."""

import sqlite3
from contextlib import closing

import numpy as np

from groundqa.files.images import encode_jpeg
from groundqa.geometry.boxes import Box
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Pose
from groundqa.sources.formats.memory2 import writer
from groundqa.sources.formats.memory2.writer import Row
from groundqa.sources.streams.messages import Transform

WIDTH, HEIGHT, FOCAL_PX = 192, 128, 160.0
LENS = Lens(WIDTH, HEIGHT, (FOCAL_PX, 0, WIDTH / 2, 0, FOCAL_PX, HEIGHT / 2, 0, 0, 1))
START_TS, FRAME_PERIOD_S = 1_700_000_000.0, 0.1
LIDAR_FROM_CAMERA = Pose(0.25, 0, -0.125, -0.5, 0.5, -0.5, 0.5)

# Left, centre and right. The edges lie on JPEG's 16-pixel blocks, so they stay sharp.
BOXES = {
    "red box": Box(16, 48, 48, 96),
    "green box": Box(80, 32, 112, 80),
    "blue box": Box(144, 48, 176, 96),
}
COLOURS_RGB = {"red box": (255, 0, 0), "green box": (0, 255, 0), "blue box": (0, 0, 255)}
RANGES_M = {"red box": 1.5, "green box": 2.6, "blue box": 5.0}
WALL_RANGE_M = 8.0

FRAMES_PER_CLOUD = 4  # keeps long recordings small, and every image within tolerance of a cloud


def scene_image(index=0):
    """The top row of blocks spells the index in two greys, so that no two frames are alike."""
    image = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    image[:8] += (index >> np.arange(WIDTH) // 8 & 1).astype(np.uint8)[:, None] * 16
    for name, (left, top, right, bottom) in BOXES.items():
        image[top:bottom, left:right] = COLOURS_RGB[name]
    return image


def scene_points():
    """In the LiDAR's frame. Every point of a box is exactly its range from the camera."""
    u, v = (grid.ravel() + 0.5 for grid in np.meshgrid(range(2, WIDTH, 5), range(2, HEIGHT, 5)))
    range_m = np.full(len(u), WALL_RANGE_M)
    for name, (left, top, right, bottom) in BOXES.items():
        range_m[(left <= u) & (u < right) & (top <= v) & (v < bottom)] = RANGES_M[name]
    rays = np.stack([u - WIDTH / 2, v - HEIGHT / 2, np.full(len(u), FOCAL_PX)], axis=1)
    camera_xyz = rays / np.linalg.norm(rays, axis=1, keepdims=True) * range_m[:, None]
    lidar_from_camera = LIDAR_FROM_CAMERA.matrix()
    return (camera_xyz @ lidar_from_camera[:3, :3].T + lidar_from_camera[:3, 3]).astype(np.float32)


def scene_rows(frames):
    points_xyz = scene_points()
    yield Row("camera_info", START_TS, writer.camera_info_message(START_TS, "camera", LENS))
    for index in range(frames):
        ts = START_TS + index * FRAME_PERIOD_S
        jpeg = encode_jpeg(scene_image(index))
        yield Row("color_image", ts, writer.jpeg_message(ts, "camera", jpeg, WIDTH, HEIGHT))
        mount = Transform(ts, "lidar", "camera", LIDAR_FROM_CAMERA)
        yield Row("tf", ts, writer.tf_message([mount]))
        if index % FRAMES_PER_CLOUD == 0 or index == frames - 1:
            yield Row("lidar", ts, writer.cloud_message(ts, "lidar", points_xyz))


def write_scene_recording(path, frames=3):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    writer.write_memory2(path, scene_rows(frames))
    return path


def run_sql(path, statement, *parameters):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, parameters).fetchall()


def damage_image(path, index):
    """Cut one frame's image short, so that loading this frame alone fails."""
    run_sql(path, "UPDATE color_image_blob SET data = substr(data, 1, 99) WHERE id = ?", index + 1)
