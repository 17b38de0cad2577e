"""A frame's floor: where it is, what stands on it, and which pixels show it free."""

from functools import cached_property

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.floor import Floor, Points, find_floor
from groundqa.geometry.projection import Projection
from groundqa.perception.protocol import Mask
from groundqa.questions.measuring.scans import moved
from groundqa.questions.scene import Scene

OBSTACLE_M = 0.1  # anything lower can be driven over
_HEADROOM_M = 1.0  # floor under a table is not free
_CLEARANCE_M = 0.05
_THINNEST_RAD = 0.035


class FloorView:
    """Points here are level: metres to the right of the camera, ahead of it and above the floor."""

    def __init__(
        self, scene: Scene, floor: Floor, cloud_xyz: Points, visible: Projection, error_m: float
    ) -> None:
        self.floor, self.placing_error_m = floor, error_m
        self.cloud_xyz = floor.level(cloud_xyz)
        self.visible_xyz = floor.level(visible.camera_xyz)
        self._scene, self._visible_uv = scene, visible.pixel_uv

    @classmethod
    def of(cls, scene: Scene, floor: Floor | None = None, error_m: float = 0) -> "FloorView | None":
        """None where there is no cloud, or no sure floor in it.

        A `floor` from another frame comes with the error of placing it in this one.
        """
        cloud, visible = scene.frame.cloud, scene.points
        if cloud is None or not visible:
            return None
        cloud_xyz = moved(cloud.points_xyz, cloud.camera_from_cloud)
        floor = floor or find_floor(cloud_xyz, scene.frame.up)
        return cls(scene, floor, cloud_xyz, visible, error_m) if floor else None

    @cached_property
    def pixel_xy(self) -> NDArray[np.float64]:
        """(H, W, 2): where each pixel's ray meets the floor. It is NaN above the horizon."""
        camera = self._scene.frame.camera
        rays = camera.unproject(np.indices((camera.width, camera.height)).T, 1)
        falls = -(rays @ self.floor.up)
        depth_m = self.floor.camera_height_m / np.where(falls > 1e-3, falls, np.nan)
        return self.floor.level(rays * depth_m[..., None])[..., :2]

    @cached_property
    def floor_mask(self) -> Mask:
        """The pixels whose nearest measured point is on the floor, and close to where they look."""
        columns, rows = self._visible_uv.T
        unmeasured = np.ones(self.pixel_xy.shape[:2], np.uint8)
        unmeasured[rows, columns] = 0
        _, labels = cv2.distanceTransformWithLabels(
            unmeasured, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        by_label = np.zeros((len(rows) + 1, 3))
        by_label[labels[rows, columns]] = self.visible_xyz
        nearest = by_label[labels]
        range_m = np.linalg.norm(nearest[..., :2], axis=2)
        is_floor = np.abs(nearest[..., 2]) <= noise.ON_FLOOR.at(range_m)
        apart_m = np.linalg.norm(nearest[..., :2] - self.pixel_xy, axis=2)
        return np.asarray(is_floor & (apart_m <= noise.SAME_SURFACE.at(range_m)))

    def free(self, wanted: Mask) -> Mask:
        """The wanted pixels that show floor with nothing on it or over it."""
        free = wanted & self.floor_mask
        heights_m = self.cloud_xyz[:, 2]
        standing = self.cloud_xyz[(heights_m >= OBSTACLE_M) & (heights_m <= _HEADROOM_M), :2]
        apart_m, _ = scipy.spatial.KDTree(standing).query(
            self.pixel_xy[free], distance_upper_bound=_CLEARANCE_M
        )
        free[free] = np.isinf(apart_m)
        # Stray points scratch thin lines into free floor, and bad depth leaves thin slivers of it.
        size_px = 2 * round(_THINNEST_RAD * self._scene.frame.camera.fx / 2) + 1
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size_px, size_px))
        closed = cv2.morphologyEx(free.astype(np.uint8), cv2.MORPH_CLOSE, disc) > 0
        free = closed & wanted & self.floor_mask
        for instance in self._scene.observation.sightings:
            if instance.is_sure and instance.mask is not None:
                free &= ~instance.mask
        return np.asarray(cv2.morphologyEx(free.astype(np.uint8), cv2.MORPH_OPEN, disc) > 0)
