"""A panoramic recording of any format, as the pinhole views that each of its images is cut into."""

from dataclasses import replace
from functools import cached_property, lru_cache

from groundqa.files.images import Image
from groundqa.geometry.panorama import VIEW_DEG, VIEW_STEP_DEG, Panorama, view_from_ahead
from groundqa.geometry.rectification import Rectifier
from groundqa.geometry.transforms import Matrix
from groundqa.sources.capture import Capture, fitted_rectifier
from groundqa.sources.checks.findings import Verdict
from groundqa.sources.contents import RecordingSummary
from groundqa.sources.conventions import Conventions
from groundqa.sources.frame import AlignedCloud
from groundqa.sources.source import FrameSource


class PanoramaViews(FrameSource):
    """An image's views are consecutive frames, with one time, one position and one cloud.

    By itself, the format's source gives the view straight ahead, whose axes are the camera's own.
    So that is what the checks and the odometry see, and the other views are turned from it.
    """

    def __init__(self, ahead: FrameSource, panorama: Panorama) -> None:
        self.path, self.options, self.confined = ahead.path, ahead.options, ahead.confined
        self.calibration, self._mask, self._lock = ahead.calibration, ahead._mask, ahead._lock
        self._ahead, self._panorama = ahead, panorama
        self._turns = [view_from_ahead(yaw_deg) for yaw_deg in panorama.view_yaws_deg]
        self.views_per_image = len(self._turns)
        self.frame_count = ahead.frame_count * self.views_per_image
        self._cloud_ahead = lru_cache(1)(self._read_cloud_ahead)

    def describe(self) -> RecordingSummary:
        summary, panorama = self._ahead.describe(), self._panorama
        summary.frame_count = self.frame_count
        summary.notes.append(
            f"each panorama of {panorama.across_deg:.0f} by {panorama.down_deg:.0f} degrees gives "
            f"{self.views_per_image} frames: views {VIEW_DEG} degrees wide and {VIEW_STEP_DEG} "
            "apart, from straight ahead round to the right"
        )
        return summary

    @cached_property
    def fingerprint(self) -> str:
        return self._ahead.fingerprint

    @property
    def poses_are_estimated(self) -> bool:
        return self._ahead.poses_are_estimated

    @property
    def warnings(self) -> list[str]:
        return self._ahead.warnings

    @property
    def notes(self) -> list[str]:
        return self._ahead.notes

    def pose(self, index: int) -> Matrix | None:
        self._check_index(index)
        image, turn = self._view(index)
        return None if (pose := self._ahead.pose(image)) is None else pose @ turn.T

    def picture(self, index: int) -> Image:
        picture = super().picture(index)
        with self._lock:
            rectifier = fitted_rectifier(self._capture(index))
        return rectifier.rectify(picture)

    @cached_property
    def _verdict(self) -> Verdict:
        return self._ahead._verdict

    def _view(self, index: int) -> tuple[int, Matrix]:
        """A frame's image, and the transform into its view from the one straight ahead."""
        image, view = divmod(index, self.views_per_image)
        return image, self._turns[view]

    def _digest(self) -> str:
        return self._ahead._digest()

    def _capture(self, index: int) -> Capture:
        image, turn = self._view(index)
        capture = self._ahead._capture(image)
        return capture._replace(lens=capture.lens.turned(turn[:3, :3]))

    def _cloud(self, index: int, rectifier: Rectifier, is_rectified: bool) -> AlignedCloud:
        return self._cloud_under(Conventions(), index, 0, rectifier, is_rectified)

    def _cloud_under(
        self,
        conventions: Conventions,
        index: int,
        ts: float,
        rectifier: Rectifier,
        is_rectified: bool,
    ) -> AlignedCloud:
        image, turn = self._view(index)
        cloud = self._cloud_ahead(conventions, image)
        return replace(cloud, camera_from_cloud=turn @ cloud.camera_from_cloud)

    def _read_cloud_ahead(self, conventions: Conventions, image: int) -> AlignedCloud:
        capture = self._ahead._capture(image)
        rectifier = fitted_rectifier(capture)
        return self._ahead._cloud_under(conventions, image, capture.ts, rectifier, False)

    def _pose_and_up(
        self, conventions: Conventions, index: int
    ) -> tuple[Matrix | None, Matrix | None]:
        image, turn = self._view(index)
        pose, up = self._ahead._pose_and_up(conventions, image)
        return None if pose is None else pose @ turn.T, None if up is None else turn[:3, :3] @ up


def in_views(source: FrameSource) -> FrameSource:
    """The source, cut into views if its lens is panoramic."""
    return PanoramaViews(source, source.panorama) if source.panorama else source
