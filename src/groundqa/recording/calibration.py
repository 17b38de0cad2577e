"""The calibration file: a ROS camera YAML, a camera-from-LiDAR transform, or both."""

from dataclasses import dataclass
from pathlib import Path

from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Matrix


@dataclass(frozen=True)
class Calibration:
    lens: Lens | None = None
    camera_from_lidar: Matrix | None = None


def load_calibration(path: Path) -> Calibration:
    raise NotImplementedError
