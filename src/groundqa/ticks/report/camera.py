"""Camera frames, each shrunk only as far as the page's size requires."""

from pathlib import Path

import cv2
import numpy as np

from groundqa.files.images import MAX_PIXELS, data_url, declared_size

MAX_FILE_BYTES = 64 << 20

_QUALITY = 65
_REDUCED_READS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    1: cv2.IMREAD_COLOR,
}


class FrameShrinker:
    """Frames of one camera are alike, so each starts from the scale that suited the last."""

    def __init__(self, budget_bytes: int) -> None:
        self._budget_bytes = budget_bytes
        self._scale = 1.0
        self.shrank = False

    def url_of(self, path: Path) -> str | None:
        """A `data:` URL of the image, or None if it is damaged or over the limits."""
        try:
            with path.open("rb") as file:
                content = file.read(min(path.stat().st_size, MAX_FILE_BYTES + 1))
            if not content.startswith((b"\xff\xd8", b"\x89PNG")):  # OpenCV would try other formats
                return None
            width, height = declared_size(content) or (0, 0)
            if len(content) > MAX_FILE_BYTES or not 0 < width * height <= MAX_PIXELS:
                return None
            if len(content) <= self._budget_bytes:
                self._decode(content, 8)
                return data_url(content)
            return data_url(self._shrink(content, width, height))
        except (OSError, ValueError, cv2.error):
            return None

    @staticmethod
    def _decode(content: bytes, reduction: int) -> cv2.typing.MatLike:
        flags = _REDUCED_READS[reduction if content.startswith(b"\xff") else 1]
        pixels = cv2.imdecode(
            np.frombuffer(content, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION
        )
        if pixels is None:
            raise ValueError("the image cannot be decoded")
        return pixels

    def _shrink(self, content: bytes, width: int, height: int) -> bytes:
        pixels = self._decode(content, max(n for n in _REDUCED_READS if n * self._scale <= 1))
        self.shrank = True
        while True:
            size = (max(round(width * self._scale), 1), max(round(height * self._scale), 1))
            # Averaging is slow, and is needed only where whole pixels would be skipped.
            method = cv2.INTER_AREA if size[0] * 2 < pixels.shape[1] else cv2.INTER_LINEAR
            jpeg = cv2.imencode(
                ".jpg",
                cv2.resize(pixels, size, interpolation=method),
                [cv2.IMWRITE_JPEG_QUALITY, _QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1],
            )[1]
            if jpeg.size <= self._budget_bytes or max(size) <= 16:
                if jpeg.size < 0.75 * self._budget_bytes:
                    self._scale = min(self._scale * 1.1, 1.0)
                return jpeg.tobytes()
            self._scale *= 0.95 * (self._budget_bytes / jpeg.size) ** 0.5
