"""Tick logs for tests: snapshots shaped like xiao-hei-vln's, and logs as it writes them."""

import enum
import io
import json
import math
import zipfile
from types import SimpleNamespace

import cv2
import numpy as np

from groundqa.ticks import VLMLogger

QUESTION = "How many pillows are on the bed?"


class QuestionType(enum.StrEnum):
    NUMERICAL = "numerical"


def stamp(seconds):
    sec = int(seconds)
    return SimpleNamespace(
        sec=sec, nanosec=round((seconds - sec) * 1e9), to_seconds=lambda: seconds
    )


def frame(pixels, encoding="bgr8", padding=0, seconds=106.4):
    rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
    return SimpleNamespace(
        header=SimpleNamespace(stamp=stamp(seconds), frame_id="camera"),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        step=rows.shape[1],
        data=rows.tobytes(),
    )


def scan(points, seconds=106.3):
    return SimpleNamespace(header=SimpleNamespace(stamp=stamp(seconds)), points=points)


def pose(x, y, yaw=0.0):
    return SimpleNamespace(
        position=SimpleNamespace(x=x, y=y, z=0.75),
        orientation=SimpleNamespace(x=0.0, y=0.0, z=math.sin(yaw / 2), w=math.cos(yaw / 2)),
    )


def snapshot(tick_id=12, seconds=106.5, question=QUESTION, **fields):
    absent = ("image", "pose", "registered_scan", "sensor_scan", "terrain_local", "terrain_ext")
    return SimpleNamespace(
        tick_id=tick_id,
        tick_time=stamp(seconds),
        question=question and SimpleNamespace(text=question, type=QuestionType.NUMERICAL),
        **dict.fromkeys(absent) | fields,
    )


def solid(bgr, height=32, width=48):
    return np.full((height, width, len(bgr)), bgr, np.uint8)


def count(value, rationale=None):
    return {"kind": "numerical", "value": value, "rationale": rationale}


def go_to(x, y):
    waypoints = [{"x": x, "y": y, "heading": 0.0}]
    return {"kind": "waypoint_path", "waypoints": waypoints, "rationale": "a better view"}


def reference(label, x, y):
    return {
        "kind": "object_reference",
        "label": label,
        "object_id": 1,
        "center": {"x": x, "y": y, "z": 0.5},
        "size": {"x": 1.0, "y": 1.0, "z": 1.0},
        "heading": 0.0,
        "rationale": None,
    }


def record(tick_id, **changes):
    """A line of ticks.jsonl with the twelve original keys only."""
    return {
        "tick_id": tick_id,
        "tick_time": 100 + tick_id / 2,
        "question_text": QUESTION,
        "question_type": "numerical",
        "pose": None,
        "system_prompt": "system",
        "user_text": "user",
        "output": count(4, "four in view"),
        "inference_ms": 100.0 + tick_id,
        "evidence": [],
        "image_path": None,
        "pointclouds": {},
    } | changes


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path.parent


def write_original_log(folder, questions, predictions=()):
    """A session as xiao-hei-vln writes it. `questions` maps folder names to records."""
    for name, records in questions.items():
        write_lines(folder / name / "ticks.jsonl", records)
    config = {"model": "qwen-vl", "api_key": "left-in-the-clear"}
    session = {"start_time": "2026-05-30T14:30:22+00:00", "responder": "qwen", "tick_hz": 2.0}
    write_lines(folder / "session.json", [session | {"config": config}])
    if predictions:
        rows = [{"question": text, "prediction": output} for text, output in predictions]
        write_lines(folder / "predictions.jsonl", rows)
    return folder


def zipped(folder):
    """The bytes of a zip that holds the folder."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder.parent))
    return content.getvalue()


def textured_panorama(rng):
    """A 1920x640 frame with detail at every scale, which compresses about as a photograph does."""
    layers = [
        cv2.resize(rng.normal(0, 2 * size**0.6, (640 // size, 1920 // size, 3)), (1920, 640))
        for size in (2, 8, 32, 128)
    ]
    return np.clip(128 + sum(layers), 0, 255).astype(np.uint8)


def room_clouds(rng, x, y, points):
    """The four clouds of a robot at (x, y) in a 16 by 12 m room with a block in it."""
    angle = rng.uniform(0, 2 * np.pi, points)
    ray = np.column_stack([np.cos(angle), np.sin(angle)])
    to_wall = ((np.sign(ray) * (8, 6) - (x, y)) / ray).min(axis=1) + rng.normal(0, 0.02, points)
    lidar = np.column_stack(
        [np.array([x, y]) + ray * to_wall[:, None], rng.uniform(0, 2, (points, 2))]
    )

    def terrain(reach_m):
        xy = np.clip(
            np.array([x, y]) + rng.uniform(-reach_m, reach_m, (points, 2)), (-8, -6), (8, 6)
        )
        cost = np.clip(1.6 - np.abs(xy - (0, 0)).max(axis=1), 0, 0.6) + rng.uniform(0, 0.05, points)
        return np.column_stack([xy, np.zeros(points), cost])

    clouds = {
        "registered_scan": lidar,
        "sensor_scan": (lidar - (x, y, 0.75, 0)) * (1, 1, 1, 0),
        "terrain_local": terrain(2.5),
        "terrain_ext": terrain(10),
    }
    return {name: cloud.astype(np.float32) for name, cloud in clouds.items()}


def write_long_log(root, ticks, points):
    """A robot that circles a room: a new 1920x640 frame, four clouds and a note on every tick."""
    rng = np.random.default_rng(0)
    panorama = textured_panorama(rng)
    logger = VLMLogger(root, config={"model": "scripted"}, responder_name="circler", tick_hz=2.0)
    logger.new_question(QUESTION)
    evidence = []
    for index in range(ticks):
        angle, seconds = index / 40, 100 + index / 2
        x, y, goal = 4 * math.cos(angle), 3 * math.sin(angle), (index // 42 + 1) * math.pi / 3
        clouds = room_clouds(rng, x, y, points)
        taken = snapshot(
            index,
            seconds,
            image=frame(np.roll(panorama, index, axis=1), seconds=seconds),
            pose=pose(x, y, angle + math.pi / 2),
            **{name: scan(cloud, seconds) for name, cloud in clouds.items()},
        )
        output = go_to(4 * math.cos(goal), 3 * math.sin(goal))
        if index % 100 == 99:
            output = count(3 + index // 500, "counted from here")
        user_text = "\n".join([QUESTION, f"You are at ({x:.2f}, {y:.2f}).", *evidence])
        logger.log_tick(
            taken, "You steer a robot.\n" * 80, user_text, output, rng.gamma(9, 30), evidence
        )
        evidence.append(f"Tick {index}: from ({x:.2f}, {y:.2f}) the bed is still partly hidden.")
    logger.write_prediction(QUESTION, count(5))
    assert logger.failures == {}
    return logger.session_dir


def log(logger, taken=None, output=None, **keywords):
    logger.log_tick(taken or snapshot(), "system", "user", output or count(4), 5, [], **keywords)


def records_in(folder, name="ticks.jsonl"):
    """Read as a strict parser would, so that NaN or half a line fails the test."""

    def refuse(word):
        raise ValueError(word)

    lines = (folder / name).read_bytes().splitlines()
    return [json.loads(line, parse_constant=refuse) for line in lines]


def page_data(report_path):
    """What a report's page plays back."""
    after = report_path.read_text().partition('<script type="application/json" id="data">')[2]
    return json.loads(after.partition("</script>")[0])


def write_counting_log(root, counts=(3, 3, 4, 4, 4), questions=(QUESTION,)):
    """A session in which each tick has a prompt and an image of its own, and gives a count."""
    logger = VLMLogger(root, config={"model": "small"}, responder_name="counter", tick_hz=2.0)
    for question in questions:
        logger.new_question(question)
        for index, value in enumerate(counts):
            image = frame(solid((17 * index, 90, 160)), seconds=100 + index)
            taken = snapshot(index, 100 + index, question, image=image, pose=pose(index, 0))
            logger.log_tick(taken, "Count.", f"{question} Tick {index}", count(value), 200, [])
    return logger.session_dir
