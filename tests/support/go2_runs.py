"""A long, made-up Go2 run with a real one's message sizes and rates, in both usual layouts."""

import struct
from functools import cache

import cv2
import lz4.frame
import numpy as np
from skimage.data import stereo_motorcycle

from groundqa.files.images import encode_jpeg
from groundqa.geometry.transforms import Pose
from groundqa.sources.formats.memory2 import go2, lcm, writer
from groundqa.sources.formats.memory2.writer import Row
from tests.support.scenes import START_TS, run_sql

IMAGE_HZ, LIDAR_HZ, ODOMETRY_HZ = 14, 7.7, 19
POINTS, VOXEL_M = 20_000, 0.05
FLOOR_Z = -0.3

# Corners in metres, about a robot that stands at the origin and looks along x.
BOXES = (
    ((1.4, 0.3, FLOOR_Z), (1.8, 0.7, 0.2)),
    ((2.0, -0.3, FLOOR_Z), (2.5, 0.2, 0.5)),
    ((1.6, -0.9, FLOOR_Z), (2.0, -0.5, 0.1)),
)
_WALLS = (((3.0, -3.2, FLOOR_Z), (3.0, 3.2, 1.3)),)
_FLOOR = ((-3.2, -3.2, FLOOR_Z), (3.0, 3.2, FLOOR_Z))


@cache
def photo_jpeg():
    """At the recorder's quality."""
    return encode_jpeg(cv2.resize(stereo_motorcycle()[0], (1280, 720)), quality=50)


@cache
def voxel_map():
    """A floor all round, a wall ahead and three boxes with their hidden sides."""
    solids = []
    for low, high in (*BOXES, *_WALLS, _FLOOR):
        first, last = (np.round(np.divide(corner, VOXEL_M)).astype(int) for corner in (low, high))
        voxels = np.mgrid[tuple(map(slice, first, last + 1))].reshape(3, -1).T
        solids.append(voxels[((voxels == first) | (voxels == last)).any(axis=1)])
    voxels = np.unique(np.vstack(solids), axis=0)
    return voxels[-POINTS:] * VOXEL_M  # what is left out is floor behind the robot


def box_masks():
    """The boxes' outlines in the rectified image."""
    optical_from_base = np.linalg.inv(go2.BASE_FROM_OPTICAL.matrix())
    masks = np.zeros((len(BOXES), go2.LENS.height, go2.LENS.width), np.uint8)
    for mask, box in zip(masks, BOXES, strict=True):
        corners = np.stack(np.meshgrid(*zip(*box, strict=True), [1.0])).reshape(4, -1)
        u, v, z = np.reshape(go2.LENS.k, (3, 3)) @ (optical_from_base @ corners)[:3]
        cv2.fillConvexPoly(mask, cv2.convexHull(np.stack([u / z, v / z], 1).astype(np.int32)), 1)
    return list(masks.astype(bool))


def write_go2_run(path, frames, *, has_tf, whole_frames):
    """`has_tf` chooses today's layout or the importer's, with odometry alone and lz4 clouds.

    Every row is there, but only the first and last `whole_frames` have their images and points,
    because 40,000 whole frames take 8 GB.
    """
    writer.write_memory2(path, _rows(frames, has_tf, whole_frames))
    if not has_tf:
        codec = "replace(config, '\"lcm', '\"lz4+lcm')"
        run_sql(path, f"UPDATE _streams SET config = {codec} WHERE name = 'lidar'")
        for row_id, data in run_sql(
            path, "SELECT id, data FROM lidar_blob WHERE length(data) > 999"
        ):
            packed = lz4.frame.compress(data)
            run_sql(path, "UPDATE lidar_blob SET data = ? WHERE id = ?", packed, row_id)
    return path


def _rows(frames, has_tf, whole_frames):
    duration_s, whole_s = frames / IMAGE_HZ, whole_frames / IMAGE_HZ + 1

    def times(rate_hz):
        for seconds in np.arange(0, duration_s + 0.1, 1 / rate_hz).tolist():
            yield START_TS + seconds, min(seconds, duration_s - seconds) < whole_s

    for ts, is_whole in list(times(IMAGE_HZ))[:frames]:
        jpeg = photo_jpeg() if is_whole else b""
        yield Row("color_image", ts, writer.jpeg_message(ts, go2.CAMERA.frame_id, jpeg, 1280, 720))
    for ts, is_whole in times(LIDAR_HZ):
        points_xyz = voxel_map()[: POINTS if is_whole else 0]
        yield Row("lidar", ts, writer.cloud_message(ts, "world", points_xyz))
    for ts, _ in times(1) if has_tf else ():
        yield Row("camera_info", ts, writer.camera_info_message(ts, go2.CAMERA.frame_id, go2.LENS))
    for ts, _ in times(ODOMETRY_HZ):
        swaying = Pose(x=0.01 * np.sin(ts), qz=0.005 * np.cos(ts))
        pose = writer.header_bytes(ts, "world") + struct.pack(">7d", *swaying)
        yield Row("odom", ts, lcm.POSE_STAMPED + pose)
        edges = (
            ("world", "base_link", swaying),
            ("base_link", "camera_link", Pose(x=0.3)),
            ("camera_link", go2.CAMERA.frame_id, go2.BASE_FROM_OPTICAL._replace(x=0)),
        )
        for edge in edges if has_tf else ():
            yield Row("tf", ts, writer.tf_message([(ts, *edge)]))
