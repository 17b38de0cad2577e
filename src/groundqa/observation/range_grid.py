"""A frame's cloud as a small range image, which tells what the frame could and could not see."""

import base64
import zlib
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from groundqa.geometry.camera import Pinhole
from groundqa.geometry.projection import Projection

_CELL_RAD = 0.025
_MAX_SIDE = 1024
_UNIT_M, _NO_POINT = 0.01, np.iinfo(np.uint16).max


class RangeGrid(BaseModel):
    """The range of the nearest point in each square of `cell_px` pixels."""

    model_config = ConfigDict(frozen=True)

    cell_px: int = Field(ge=1)
    rows: int = Field(ge=1, le=_MAX_SIDE)
    columns: int = Field(ge=1, le=_MAX_SIDE)
    centimetres: str  # 16-bit and little-endian, deflated and in base64

    @classmethod
    def of(cls, points: Projection, camera: Pinhole) -> Self:
        longest_px = max(camera.width, camera.height)
        cell_px = max(round(_CELL_RAD * camera.fx), longest_px // _MAX_SIDE + 1)
        rows, columns = -(-camera.height // cell_px), -(-camera.width // cell_px)
        units = np.linalg.norm(points.camera_xyz, axis=1) / _UNIT_M
        nearest = np.full((rows, columns), _NO_POINT, "<u2")
        cells = tuple(points.pixel_uv.T[::-1] // cell_px)
        np.minimum.at(nearest, cells, units.round().clip(max=_NO_POINT - 1).astype(np.uint16))
        packed = base64.b64encode(zlib.compress(nearest.tobytes())).decode()
        return cls(cell_px=cell_px, rows=rows, columns=columns, centimetres=packed)

    def ranges_m(self) -> NDArray[np.float32]:
        """(rows, columns), and infinite where the sensor gave no point."""
        deflated = base64.b64decode(self.centimetres)
        content = zlib.decompressobj().decompress(deflated, 2 * self.rows * self.columns)
        units = np.frombuffer(content, "<u2").reshape(self.rows, self.columns)
        return np.where(units == _NO_POINT, np.inf, units * _UNIT_M).astype(np.float32)
