"""An equirectangular lens, in our keys or in those of the tools that know one.

stella_vslam, OpenSfM, nerfstudio and direct_visual_lidar_calibration each name the model in the
mapping that holds the image's size.
"""

import difflib
import re
from typing import Any

from groundqa.geometry.rectification import EQUIRECTANGULAR, Lens, Rectifier, is_panoramic
from groundqa.geometry.transforms import Matrix
from groundqa.sources.calibration import tools
from groundqa.sources.calibration.fields import (
    TRANSFORM,
    known_fields,
    numbers_of,
    size_of,
    transform_of,
)

_SPELLINGS = {
    "camera_model": "distortion_model model model_type type projection projection_type lens",
    "image_width": "width w cols",
    "image_height": "height h rows",
    "image_size": "resolution intrinsics",
    "horizontal_fov_deg": "horizontal_fov hfov hfov_deg fov_h fov_x",
    "vertical_fov_deg": "vertical_fov vfov vfov_deg fov_v fov_y",
}
_MOUNT = "cam.*(from|lidar)|lidar.*cam"
_KEYS = {name: key for key, others in _SPELLINGS.items() for name in (key, *others.split())}


def panoramic_lens(document: Any) -> Lens | None:
    """The file's lens, if it names a panoramic model. A camera matrix beside that is not needed."""
    mappings = tools.mappings(document) if isinstance(document, dict) else ()
    cameras = [each for each in mappings if _names_panorama(each)]
    if not cameras:
        return None
    if len(cameras) > 1:
        raise ValueError("several cameras are equirectangular; keep only the one in use")
    fields = {}
    for given, value in (*document.items(), *cameras[0].items()):
        if key := _KEYS.get(_plain(given)):
            fields[key] = value
        elif "fov" in _plain(given) or difflib.get_close_matches(
            _plain(given), _SPELLINGS, 1, 0.85
        ):
            raise ValueError(f"unknown key {given!r}; this lens takes {', '.join(_SPELLINGS)}")
    spans = "horizontal_fov_deg", "vertical_fov_deg"
    spans_deg = tuple(numbers_of(fields.get(key) or 0, key, 1)[0] for key in spans)
    lens = Lens(*size_of(fields), k=(0.0,) * 9, model=EQUIRECTANGULAR, d=spans_deg)
    Rectifier(lens)  # which refuses what it cannot use
    return lens


def mount_beside(document: dict[Any, Any]) -> Matrix | None:
    """The camera_from_lidar in a panoramic lens's file."""
    if "results" in document and TRANSFORM not in document:
        document = tools.direct_visual_lidar_mount(document)
    # Reading these as any file's keys refuses one that is misspelt, or that goes the other way.
    mounts = {key: value for key, value in document.items() if re.search(_MOUNT, _plain(key))}
    return transform_of(known_fields(mounts)[TRANSFORM]) if mounts else None


def _names_panorama(mapping: dict[Any, Any]) -> bool:
    models = (value for key, value in mapping.items() if _KEYS.get(_plain(key)) == "camera_model")
    return any(isinstance(model, str) and is_panoramic(model) for model in models)


def _plain(key: object) -> str:
    return str(key).strip().lower().removeprefix("camera.")
