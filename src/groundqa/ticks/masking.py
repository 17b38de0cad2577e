"""Keeping keys and passwords out of logs, which get zipped and passed around."""

import re
from typing import Any

MASK = "***"
MIN_SECRET_CHARS = 8

# Matched against a name's words, so that `max_output_tokens` and `tokenizer` are left alone.
_SECRET_NAME = re.compile(
    r"secret|passw(or)?d|passphrase|credential|authorization|cookie"
    r"|(api|access|private)_?keys?(_|$)"
    r"|(^|_)(key|pass|pwd|auth|bearer|jwt|sig|signature)$"
    r"|(?<!eos_)(?<!bos_)(?<!pad_)(?<!unk_)(?<!stop_)(?<!image_)token(_\d+)?$"
    r"|(api|access|auth|hf)_tokens$"
)
_SECRET_SHAPES = re.compile(
    r"(?<=://)[^/\s]{1,512}(?=@)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{8,}"
    r"|\b(?:sk-|hf_|gsk_|gh[pousr]_|AIza|AKIA)[\w-]{16,}"
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?:(?P<name>[\w-]{1,64})(?:=|['"]: ?)['"]?|--(?P<flag>[\w-]{1,64}) )"""
)
_VALUE = re.compile(r"""[^\s&;,'")]+""")


def _is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower()
    return _SECRET_NAME.search(words) is not None


class Masker:
    """Masks by key name and by shape, and remembers what it hid: errors often quote a key."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def mask(self, value: Any, *, secret: bool = False) -> Any:
        """A copy of plain JSON data with its secrets replaced."""
        if isinstance(value, dict):
            return {
                key: self.mask(item, secret=secret or _is_secret_name(key))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [
                self.mask(item, secret=secret or _names_next_item(before))
                for before, item in zip([None, *value], value, strict=False)
            ]
        if secret and value not in (None, "") and not isinstance(value, bool):
            if len(str(value)) >= MIN_SECRET_CHARS:
                self._seen.add(str(value))
            return MASK
        return self.mask_text(value) if isinstance(value, str) else value

    def mask_text(self, text: str) -> str:
        for secret in sorted(self._seen, key=len, reverse=True):
            text = text.replace(secret, MASK)
        text = _SECRET_SHAPES.sub(MASK, text)
        kept, position = [], 0
        for match in _ASSIGNMENT.finditer(text):
            is_new = match.end() >= position and _is_secret_name(match["name"] or match["flag"])
            if is_new and (value := _VALUE.match(text, match.end())):
                kept += [text[position : value.start()], MASK]
                position = value.end()
        return "".join(kept) + text[position:]


def _names_next_item(item: Any) -> bool:
    """As in ["--api-key", "..."] and ["Authorization", "..."]."""
    is_name = isinstance(item, str) and re.fullmatch(r"-[\w-]+|[A-Z][A-Za-z-]+", item)
    return bool(is_name) and _is_secret_name(item)
