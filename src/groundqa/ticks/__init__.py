"""Log what a robot's vision-language model saw, was asked and answered on every tick.

Importing this package loads NumPy, OpenCV and the standard library only. The names below are
public; its submodules are not.
"""

from groundqa.ticks.logger import VLMLogger
from groundqa.ticks.messages import (
    NumericalResponse,
    ObjectReferenceResponse,
    Pose,
    Quaternion,
    Question,
    Vector3,
    VLMInput,
    Waypoint,
    WaypointPathResponse,
)

__all__ = [
    "NumericalResponse",
    "ObjectReferenceResponse",
    "Pose",
    "Quaternion",
    "Question",
    "VLMInput",
    "VLMLogger",
    "Vector3",
    "Waypoint",
    "WaypointPathResponse",
]
