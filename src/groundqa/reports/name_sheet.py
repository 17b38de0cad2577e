"""One picture of the names that were found in a recording, each under its crop."""

from collections.abc import Sequence

import cv2
import numpy as np

from groundqa.files.images import Image
from groundqa.observation.finding import CROP_SIDE_PX, FoundName

_COLUMNS = 6
_GAP_PX, _CAPTION_PX = 10, 22


def draw_name_sheet(names: Sequence[FoundName]) -> Image:
    across, down = CROP_SIDE_PX + _GAP_PX, CROP_SIDE_PX + _CAPTION_PX + _GAP_PX
    rows, columns = -(-len(names) // _COLUMNS), min(len(names), _COLUMNS)
    sheet = np.full((rows * down + _GAP_PX, columns * across + _GAP_PX, 3), 255, np.uint8)
    for position, found in enumerate(names):
        row, column = divmod(position, _COLUMNS)
        left, bottom = _GAP_PX + column * across, _GAP_PX + row * down + CROP_SIDE_PX
        height, width = found.crop_rgb.shape[:2]
        sheet[bottom - height : bottom, left : left + width] = found.crop_rgb
        origin, font = (left, bottom + _CAPTION_PX - 5), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(sheet, found.name, origin, font, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return sheet
