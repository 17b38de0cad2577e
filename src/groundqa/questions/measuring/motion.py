"""How the camera moved since earlier frames of its recording."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.geometry import noise
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.projection import Projection, project
from groundqa.mapping.pose_jumps import Landmarks
from groundqa.mapping.range_image import RangeImage
from groundqa.observation.quality import unfit_reason
from groundqa.observation.range_grid import RangeGrid
from groundqa.observation.ranging import RangeFinder
from groundqa.questions.scene import Scene
from groundqa.seeding import shuffled
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.source import FrameSource

_FRAMES_BACK = sorted({round(1.3**step) for step in range(27)})  # from 1 to about 900
_MAX_FRAMES_LOADED = 4
_MIN_SHARED_VIEW = 0.25
_GUESSED_DEPTH_M = 4.0  # of the scene, where there is no cloud
_SAMPLES = 500


@dataclass(frozen=True)
class Motion:
    earlier_index: int
    earlier_from_camera: NDArray[np.float64]  # (4, 4)

    @property
    def travel_m(self) -> float:
        return float(np.linalg.norm(self.earlier_from_camera[:3, 3]))

    def turn_deg(self, up: NDArray[np.float64]) -> float:
        """How far the line of sight swung to the left, about `up` in today's camera frame."""
        before, now = self.earlier_from_camera[2, :3], np.array([0.0, 0.0, 1.0])
        before, now = (sight - (sight @ up) * up for sight in (before, now))
        return math.degrees(math.atan2(np.cross(before, now) @ up, before @ now))


def earlier_view(
    scene: Scene, source: FrameSource, suits: Callable[[Motion], bool], *seed: object
) -> tuple[Motion, CalibratedFrame] | None:
    """A seeded choice among the earlier frames that suit and that share this frame's view.

    It depends on the recording alone, not on which frames a run makes or in what order.
    """
    here_xyz = _points_in_view(scene)
    motions = {
        motion.earlier_index: motion
        for motion in _motions(scene.frame, source)
        if suits(motion) and len(_seen_from(motion, scene.frame, here_xyz))
    }
    for index in shuffled(motions, *seed)[:_MAX_FRAMES_LOADED]:
        with suppress(FrameError):
            earlier = source.load(index)
            is_fit = unfit_reason(earlier.image_rgb, scene.gates) is None
            if is_fit and _shows_the_same(scene, motions[index], earlier, here_xyz):
                return motions[index], earlier
    return None


def _motions(frame: CalibratedFrame, source: FrameSource) -> Iterator[Motion]:
    """Of a panorama, only the view in the same direction: another would pass for a turn."""
    indices = (frame.index - back * source.views_per_image for back in _FRAMES_BACK)
    for index in (index for index in indices if index >= 0):
        if frame.world_from_camera is not None and (pose := source.pose(index)) is not None:
            yield Motion(index, np.linalg.inv(pose) @ frame.world_from_camera)


def _points_in_view(scene: Scene) -> NDArray[np.float64]:
    generator, camera = np.random.default_rng(0), scene.frame.camera
    if scene.points:
        return generator.choice(scene.points.camera_xyz, _SAMPLES)
    pixel_uv = generator.uniform(0, (camera.width, camera.height), (_SAMPLES, 2))
    return camera.unproject(pixel_uv, _GUESSED_DEPTH_M)


def _seen_from(
    motion: Motion, earlier: CalibratedFrame, here_xyz: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The points that fall in the earlier image, in its frame. None do, if too few would."""
    shared = project(here_xyz, motion.earlier_from_camera, earlier.camera).camera_xyz
    return shared if len(shared) >= _MIN_SHARED_VIEW * _SAMPLES else shared[:0]


def _shows_the_same(
    scene: Scene, motion: Motion, earlier: CalibratedFrame, here_xyz: NDArray[np.float64]
) -> bool:
    """Where both have clouds they must meet, which rules out a wall between or a jump in pose."""
    if earlier.world_from_camera is None:
        return False
    shared = _seen_from(motion, earlier, here_xyz)
    if not (scene.points and earlier.cloud):
        return bool(len(shared))
    there = RangeFinder(earlier.cloud, earlier.camera, scene.gates).points
    landmarks = _landmarks(scene.points, scene.frame.camera, motion.earlier_from_camera)
    if landmarks.contradict(_landmarks(there, earlier.camera, np.eye(4))):
        return False
    apart_m = scipy.spatial.KDTree(there.camera_xyz).query(shared)[0]
    meets = apart_m <= noise.SAME_POINT.at(shared[:, 2])
    return bool(meets.sum() >= max(_MIN_SHARED_VIEW * _SAMPLES, 0.6 * len(shared)))


def _landmarks(points: Projection, camera: Pinhole, pose: NDArray[np.float64]) -> Landmarks:
    return Landmarks(RangeImage(RangeGrid.of(points, camera), camera, pose))
