"""What a logged tick costs, against the bare JPEG encode and file writes of the same data."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from groundqa.ticks import VLMLogger
from tests.support import tick_logs

TICKS = 300
POINTS = 20_000
MAX_RATIO = 1.25
SYSTEM_PROMPT = "You steer a robot.\n" * 80
EVIDENCE = [f"Tick {index}: the bed is still partly hidden." for index in range(15)]


def bare_tick(folder, records, tick_id, pixels, clouds, line):
    """The least that any logger must do. Even its record is serialised beforehand."""
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    (folder / f"{tick_id}.jpg").write_bytes(jpeg.data)
    for name, points in clouds.items():
        np.save(folder / f"{tick_id}_{name}.npy", points)
    records.write(line)
    records.flush()


def timed_ms(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return (time.perf_counter() - started) * 1000


def main():
    rng = np.random.default_rng(0)
    panorama = tick_logs.textured_panorama(rng)
    user_text, output = "\n".join(EVIDENCE), tick_logs.go_to(1.0, 2.0)
    line = json.dumps(tick_logs.record(0, system_prompt=SYSTEM_PROMPT, evidence=EVIDENCE)) + "\n"
    times_ms = {"bare": [], "logger": []}
    with tempfile.TemporaryDirectory() as root, Path(root, "bare.jsonl").open("a") as records:
        logger = VLMLogger(root, config={}, responder_name="benchmark", tick_hz=2.0)
        logger.new_question(tick_logs.QUESTION)
        for tick_id in range(TICKS):
            # New data on every tick, so that nothing is saved as a link to the tick before.
            pixels = np.roll(panorama, tick_id, axis=1)
            clouds = tick_logs.room_clouds(rng, 1.0, 2.0, POINTS)
            snapshot = tick_logs.snapshot(
                tick_id,
                image=tick_logs.frame(pixels),
                pose=tick_logs.pose(1.0, 2.0),
                **{name: tick_logs.scan(points) for name, points in clouds.items()},
            )
            calls = [
                ("bare", bare_tick, Path(root), records, tick_id, pixels, clouds, line),
                (
                    "logger",
                    logger.log_tick,
                    snapshot,
                    SYSTEM_PROMPT,
                    user_text,
                    output,
                    1,
                    EVIDENCE,
                ),
            ]
            for name, *call in calls if tick_id % 2 else reversed(calls):
                times_ms[name].append(timed_ms(*call))
        assert logger.failures == {}
        jpeg_bytes = (Path(root) / "0.jpg").stat().st_size
    print(f"{TICKS} ticks: a 1920x640 frame ({jpeg_bytes // 1000} kB), 4 clouds of {POINTS} points")
    medians = {name: statistics.median(values) for name, values in times_ms.items()}
    for name, median in medians.items():
        print(f"{name:>6}: median {median:.2f} ms")
    ratio = medians["logger"] / medians["bare"]
    print(f" ratio: {ratio:.2f} (limit {MAX_RATIO})")
    sys.exit(ratio > MAX_RATIO)


if __name__ == "__main__":
    main()
