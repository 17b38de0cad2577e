"""Case ids that are readable, unique, and safe in a file name, a URL or a line of a split."""

import re
from functools import lru_cache

from groundqa.dataset.layout import frame_name


class CaseIds:
    def __init__(self, frame_index: int) -> None:
        self._prefix = frame_name(frame_index)
        self._taken: set[str] = set()

    def new(self, words: str) -> str:
        case_id = stem = f"{self._prefix}-{_slug(words) or 'question'}"
        repeat = 1
        while case_id in self._taken:
            repeat += 1
            case_id = f"{stem}-{repeat}"
        self._taken.add(case_id)
        return case_id


@lru_cache(maxsize=1024)
def _slug(words: str) -> str:
    return re.sub(r"(?:[^\w.]|(?<!\d)\.|\.(?!\d))+", "-", words.lower()).strip("-")[:200]
