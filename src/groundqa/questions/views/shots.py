"""One of a case's images as its stored observation has it: ranges, floor and silhouettes."""

from functools import cached_property

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.boxes import Box
from groundqa.geometry.floor import Floor, Points, find_floor
from groundqa.mapping.frames import MIN_POINTS, PlacedFrame, PlacedSighting
from groundqa.mapping.objects import MapObject
from groundqa.mapping.range_image import RangeImage
from groundqa.observation.sightings import Observation, Sighting
from groundqa.perception.protocol import Mask
from groundqa.questions.measuring.solids import RIM_RAD

OUTLINE_ERROR = noise.RangeNoise(0.01, 0.01)  # of a point, from the mask and the pose
_PLAIN_MASK_PX = 20**2
_POSE_ERROR_RAD = 0.008
_BORDER = 0.02  # of the image's side: a mask often stops a little short of the edge that cuts it


class Shot:
    def __init__(self, index: int, observation: Observation) -> None:
        """The observation must be as the map settles it, with a pose and a range grid."""
        self.index, self.observation, self.image = index, observation, RangeImage.of(observation)
        self._silhouettes: dict[int, Silhouette | None] = {}
        self._vacated_shares: dict[tuple[int, int], float] = {}

    def placed(self, one: MapObject) -> PlacedSighting | None:
        """The object's sure sighting, if that has points."""
        found = (at for at in self._placed if at.sighting.object_id == one.id and at.has_points)
        return next((at for at in found if at.sighting.is_sure), None)

    def sightings(self, name: str) -> list[Sighting]:
        """All that may be one."""
        named = (one for one in self.observation.sightings if one.name == name)
        return [one for one in named if not (one.ruled_out or one.is_pointed)]

    def hides_most_of(self, one: MapObject) -> bool:
        """Whether too little shows to recognise it. Its box may be large even so."""
        masks = (at.mask for at in self.sightings(one.name) if at.object_id == one.id)
        return all(mask is not None and np.count_nonzero(mask) < _PLAIN_MASK_PX for mask in masks)

    def vacated_share(self, one: MapObject, other: "Shot") -> float:
        """How much of the object, as this image has it, another image shows to be empty space."""
        if (key := (one.id, other.index)) not in self._vacated_shares:
            share = 0.0
            if other is not self and (placed := self.placed(one)):
                share = float(other.image.sees_through(other.image.locate(placed.world_xyz)).mean())
            self._vacated_shares[key] = share
        return self._vacated_shares[key]

    def silhouette(self, one: MapObject) -> "Silhouette | None":
        if one.id not in self._silhouettes:
            placed = self.placed(one)
            self._silhouettes[one.id] = Silhouette.of(self, placed) if placed else None
        return self._silhouettes[one.id]

    @cached_property
    def up(self) -> NDArray[np.float64] | None:
        """In the world: as recorded, or else square to the floor."""
        up = self.observation.up or (self._floor.up if self._floor else None)
        return None if up is None else self.image.rotation @ up

    def heights_m(self, world_xyz: Points) -> NDArray[np.float64] | None:
        """Above the floor, if this image shows it."""
        if not self._floor:
            return None
        return self._floor.height_m((world_xyz - self.image.position) @ self.image.rotation)

    def is_floor(self, world_xyz: Points) -> NDArray[np.bool_]:
        if (heights_m := self.heights_m(world_xyz)) is None:
            return np.zeros(len(world_xyz), np.bool_)
        range_m = np.linalg.norm(world_xyz - self.image.position, axis=1)
        return np.asarray(heights_m <= noise.ON_FLOOR.at(range_m) + self.cell_rad * range_m / 4)

    @property
    def cell_rad(self) -> float:
        return self.image.cell_px / abs(self.image.camera.fx)

    @cached_property
    def _floor(self) -> Floor | None:
        camera_xyz = (self.image.surface_xyz - self.image.position) @ self.image.rotation
        return find_floor(camera_xyz, np.array(up) if (up := self.observation.up) else None)

    @cached_property
    def _placed(self) -> list[PlacedSighting]:
        frame = PlacedFrame.of(self.index, self.observation)
        return frame.sightings if frame else []


class Silhouette:
    """What one image says of where an object is, and where it cannot be."""

    def __init__(self, shot: Shot, mask: Mask, core_xyz: Points, box: Box) -> None:
        self.shot, self.mask, self.box = shot, mask, box
        self.core_xyz = core_xyz  # its points that lie well inside its mask
        self._core = shot.image.locate(core_xyz)
        self._nearest_core = scipy.spatial.KDTree(self._core.pixel_uv)

    @classmethod
    def of(cls, shot: Shot, placed: PlacedSighting) -> "Silhouette | None":
        """None if the mask takes in another object, or has too few points."""
        mask, camera = placed.sighting.mask, shot.image.camera
        if mask is None or mask.shape != (camera.height, camera.width):
            return None
        rim = _square(max(round(RIM_RAD * abs(camera.fx)), 1))
        columns, rows = shot.image.locate(placed.world_xyz).pixel_uv.T
        core_xyz = placed.world_xyz[cv2.erode(mask.view(np.uint8), rim)[rows, columns] > 0]
        core_xyz = core_xyz[~shot.is_floor(core_xyz)]
        if len(core_xyz) < MIN_POINTS or placed.sighting.overlapping_name:
            return None
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        return cls(shot, mask, core_xyz, Box(x, y, x + width, y + height))

    @property
    def core_errors_m(self) -> NDArray[np.float64]:
        return OUTLINE_ERROR.at(self._core.range_m)

    @property
    def longer_side_m(self) -> float:
        range_m = float(np.median(self._core.range_m))
        return max(self.box.width, self.box.height) / abs(self.shot.image.camera.fx) * range_m

    def borrowed_ranges_m(self, pixel_uv: NDArray[np.generic]) -> NDArray[np.float64]:
        """For each pixel, the range of the object's point that is nearest in the image."""
        return np.asarray(self._core.range_m[self._nearest_core.query(pixel_uv)[1]])

    def allows(self, world_xyz: Points) -> NDArray[np.bool_]:
        """Whether the object could be at each point, for all that this image shows."""
        image = self.shot.image
        at = image.locate(world_xyz)
        columns, rows = at.pixel_uv.T
        is_shaded = at.range_m <= self.backdrop_m + noise.SAME_POINT.at(self.backdrop_m)
        is_shaded &= self._loose_mask[rows, columns]
        is_hidden = self.reach[rows, columns] & ~self.mask[rows, columns] & ~image.lies_before(at)
        is_allowed = (is_shaded | is_hidden) & ~image.sees_through(at)
        return np.where(at.is_inside, is_allowed, self._may_leave_image)

    @cached_property
    def reach(self) -> Mask:
        """Its mask, and where it may go on unseen: behind nearer things and past the edge."""
        height, width = self.mask.shape
        cell_px = self.shot.image.cell_px
        reach = self.mask | self._occluders.repeat(cell_px, 0).repeat(cell_px, 1)[:height, :width]
        rows, columns = (round(_BORDER * side) + 1 for side in self.mask.shape)
        borders = reach[:rows], reach[-rows:], reach[:, :columns], reach[:, -columns:]
        # Past an edge it may go on in any direction, so the whole of that edge is open.
        edges = reach[0], reach[-1], reach[:, 0], reach[:, -1]
        for edge, is_open in zip(edges, [border.any() for border in borders], strict=True):
            edge |= is_open
        return reach

    @cached_property
    def _may_leave_image(self) -> bool:
        """Whether any edge of `reach` is open. Each takes in one of these two corners."""
        return bool(self.reach[0, 0] or self.reach[-1, -1])

    @cached_property
    def outline_uv(self) -> NDArray[np.intp]:
        contours, _ = cv2.findContours(
            self.mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        return np.vstack(contours).reshape(-1, 2).astype(np.intp)

    @cached_property
    def open_share(self) -> float:
        """Of its outline: where the image cuts it off, or something nearer hides it."""
        columns, rows = self.outline_uv.T // self.shot.image.cell_px
        is_hidden = cv2.dilate(self._occluders.view(np.uint8), _square(1))[rows, columns] > 0
        is_cut = (np.abs(self.outline_uv / self.mask.shape[::-1] - 0.5) > 0.5 - _BORDER).any(axis=1)
        return float(np.mean(is_hidden | is_cut))

    @cached_property
    def backdrop_m(self) -> float:
        """The range of the farthest surface around it, or infinite where part has none."""
        around = (cv2.dilate(self._own_cells.view(np.uint8), _square(1)) > 0) & ~self._own_cells
        return float(self.shot.image.ranges_m[around].max(initial=self._core.range_m.max()))

    @cached_property
    def _loose_mask(self) -> Mask:
        slack_px = round(_POSE_ERROR_RAD * abs(self.shot.image.camera.fx))
        return np.asarray(cv2.dilate(self.mask.view(np.uint8), _square(slack_px)) > 0)

    @cached_property
    def _own_cells(self) -> Mask:
        """Those that its mask touches."""
        cells = np.zeros(self.shot.image.ranges_m.shape, np.bool_)
        rows, columns = np.nonzero(self.mask)
        cells[rows // self.shot.image.cell_px, columns // self.shot.image.cell_px] = True
        return cells

    @cached_property
    def _occluders(self) -> Mask:
        """The cells of the nearer things that touch its mask. The floor hides nothing."""
        image = self.shot.image
        columns, rows = image.cells.T
        own_m = self.borrowed_ranges_m((image.cells + 0.5) * image.cell_px)
        is_nearer = image.ranges_m[rows, columns] < own_m - noise.SAME_SURFACE.at(own_m)
        nearer = np.zeros(image.ranges_m.shape, np.uint8)
        nearer[rows, columns] = is_nearer & ~self.shot.is_floor(image.surface_xyz)
        things = np.asarray(cv2.connectedComponents(nearer)[1])
        touching = things[cv2.dilate(self._own_cells.view(np.uint8), _square(1)) > 0]
        return np.isin(things, touching[touching > 0])


def _square(radius_px: int) -> NDArray[np.uint8]:
    return np.ones((2 * radius_px + 1,) * 2, np.uint8)
