"""A 2 Hz responder with an optional tick logger, on a made-up robot in a made-up room.

    GROUNDQA_VLM_LOG_DIR=vlm_logs python examples/tick_responder.py
    groundqa replay vlm_logs
    groundqa report vlm_logs

Without the variable it runs the same, and logs nothing.
"""

import math
import time
from collections.abc import Callable

import cv2
import numpy as np

from groundqa.ticks import (
    NumericalResponse,
    Pose,
    Quaternion,
    Question,
    Vector3,
    VLMInput,
    VLMLogger,
    Waypoint,
    WaypointPathResponse,
)

TICK_HZ = 2.0
SYSTEM_PROMPT = "You steer an indoor robot.\nGive a waypoint until you can answer the question."
CHAIRS_XY = [(4.0, 1.2), (5.0, -1.5), (5.5, 0.3)]

Output = NumericalResponse | WaypointPathResponse


class Responder:
    """The part to copy: open a question, time the model, log every tick, log the answer."""

    def __init__(
        self, infer: Callable[[VLMInput, str, str], Output], *, logger: VLMLogger | None = None
    ) -> None:
        self._infer = infer
        self._logger = logger
        self._evidence: list[str] = []

    def start(self, question: Question) -> None:
        self._evidence = []
        if self._logger:
            self._logger.new_question(question.text)

    def respond(self, question: Question, snapshot: VLMInput) -> Output | None:
        user_text = "\n".join([question.text, *self._evidence])
        output, error = None, None
        started = time.perf_counter()
        try:
            output = self._infer(snapshot, SYSTEM_PROMPT, user_text)
        except Exception as failure:
            error = failure
        elapsed_ms = (time.perf_counter() - started) * 1000
        if self._logger:
            self._logger.log_tick(
                snapshot, SYSTEM_PROMPT, user_text, output, elapsed_ms, self._evidence, error=error
            )
            if isinstance(output, NumericalResponse):
                self._logger.write_prediction(question.text, output)
        if output:
            self._evidence.append(f"Tick {snapshot.tick_id}: {output.rationale}")
        return output


def count_red_shapes(snapshot: VLMInput, system_prompt: str, user_text: str) -> Output:
    """Stands in for a model: it drives closer, then counts the red shapes in the image."""
    red = cv2.inRange(snapshot.image, (0, 0, 150), (90, 90, 255))
    count = cv2.connectedComponents(red)[0] - 1
    if snapshot.pose.position.x < 2:
        return WaypointPathResponse([Waypoint(2.0, 0.0)], f"I see {count}, but from far away.")
    return NumericalResponse(count, "They are close enough to count.")


def sense(tick_id: int, question: Question, x: float) -> VLMInput:
    """Stands in for the robot's sensors."""
    image = np.full((320, 960, 3), (215, 205, 195), np.uint8)
    image[160:] = (120, 135, 150)
    for chair_x, chair_y in CHAIRS_XY:
        u = round(480 - 480 * math.atan2(chair_y, chair_x - x))
        size = round(90 / math.hypot(chair_x - x, chair_y))
        cv2.rectangle(image, (u - size, 160 - size), (u + size, 160 + 2 * size), (40, 40, 200), -1)
    floor = np.mgrid[-1:7:0.04, -3:3:0.04].reshape(2, -1).T
    to_chair = np.linalg.norm(floor[:, None] - CHAIRS_XY, axis=2).min(axis=1)
    terrain = np.column_stack([floor, np.zeros(len(floor)), np.clip(0.7 - to_chair, 0, None)])
    is_wall = (np.abs(floor - (3, 0)) > (3.9, 2.9)).any(axis=1)
    return VLMInput(
        tick_id=tick_id,
        tick_time=time.time(),
        question=question,
        pose=Pose(Vector3(x, 0.0, 0.75), Quaternion()),
        image=image,
        registered_scan=terrain[is_wall | (to_chair < 0.2)],
        terrain_local=terrain,
    )


def main() -> None:
    logger = VLMLogger.from_env(
        config={"model": "count-red-shapes"}, responder_name="example", tick_hz=TICK_HZ
    )
    responder = Responder(count_red_shapes, logger=logger)
    question = Question("How many red chairs are in the room?")
    responder.start(question)
    for tick_id in range(30):
        next_tick = time.monotonic() + 1 / TICK_HZ
        output = responder.respond(question, sense(tick_id, question, x=0.4 * tick_id))
        if isinstance(output, NumericalResponse):
            print(f"Answer: {output.value}")
            break
        time.sleep(max(next_tick - time.monotonic(), 0))
    if logger:
        logger.close()
        print(f"Log: {logger.session_dir}")


if __name__ == "__main__":
    main()
