"""Posed recordings, written again as the tick log of a robot that made them."""

import json

import numpy as np

from groundqa.files.images import write_picture
from groundqa.sources.registry import open_source
from groundqa.ticks import Pose, Quaternion, Question, Vector3, VLMInput, VLMLogger
from tests.support.planted import CAMERA_FROM_LIDAR, pose_of
from tests.support.tick_logs import QUESTION, records_in, write_lines


def lidar_pose(world_from_camera):
    pose = pose_of(world_from_camera @ CAMERA_FROM_LIDAR)
    return Pose(Vector3(*pose[:3]), Quaternion(*pose[3:]))


def write_calibration(path, camera=None, mount=CAMERA_FROM_LIDAR):
    """For a pinhole camera, or else for a panoramic one."""
    lens = {"camera_model": "equirectangular"}
    if camera:
        k = [camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1]
        lens = {"image_width": camera.width, "image_height": camera.height, "camera_matrix": k}
    path.write_text(json.dumps(lens | {"camera_from_lidar": mount.tolist()}))
    return path


def log_frames(root, frames, answers=((QUESTION, None),), logger_type=VLMLogger):
    """Log posed frames as one session with its calibration, and return the session's folder.

    `answers` pairs each question with its final output. The questions share the frames evenly.
    """
    logger = logger_type(root, config={"model": "scripted"}, responder_name="walker", tick_hz=2)
    shares = np.array_split(np.arange(len(frames)), len(answers))
    for (question, output), indices in zip(answers, shares, strict=True):
        logger.new_question(question)
        for index in indices.tolist():
            frame = frames[index]
            map_from_cloud = frame.world_from_camera @ frame.cloud.camera_from_cloud
            snapshot = VLMInput(
                tick_id=index,
                tick_time=frame.image_ts,
                question=Question(question),
                pose=lidar_pose(frame.world_from_camera),
                image=frame.image_rgb[..., ::-1],
                registered_scan=moved(frame.cloud.points_xyz, map_from_cloud),
            )
            logger.log_tick(snapshot, "You drive a robot.", question, output, 100, [])
        if output is not None:
            logger.write_prediction(question, output)
    write_calibration(logger.session_dir / "calibration.yaml", frames[0].camera)
    return logger.session_dir


def write_as_tick_log(recording, root, answers=((QUESTION, None),), indices=None):
    """As `log_frames`, but with pictures that lose nothing, so that models see the same in both."""
    source = open_source(recording)
    frames = [source.load(index) for index in indices or range(source.frame_count)]
    session = log_frames(root, frames, answers)
    for folder in session.glob("q_*"):
        records = records_in(folder)
        for record in records:
            (folder / record["image_path"]).unlink()
            record["image_path"] = record["image_path"].replace(".jpg", ".png")
            write_picture(folder / record["image_path"], frames[record["tick_id"]].image_rgb)
        write_lines(folder / "ticks.jsonl", records)
    return session


def moved(points_xyz, transform):
    return points_xyz @ transform[:3, :3].T + transform[:3, 3]
