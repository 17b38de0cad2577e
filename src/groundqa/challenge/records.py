"""What the challenge's JSON files share: question types, and text that people type loosely."""

import re
import unicodedata
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    model_validator,
)

from groundqa.errors import InputError, describe_invalid

MAX_QUESTION_CHARS = 2_000
MAX_NAME_CHARS = 200
MAX_LINES = 500_000

QuestionType = Literal["numerical", "object_reference"]
SCOREABLE_TYPES: tuple[QuestionType, ...] = ("numerical", "object_reference")


@lru_cache(maxsize=65_536)
def normalised(text: str) -> str:
    """The words of a question or a scene's name, whatever their case, spacing and punctuation."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


@lru_cache(maxsize=1024)
def spelling(name: str) -> str:
    """Case, spaces and punctuation aside: `Living Room 1` is `livingroom_1`."""
    return normalised(name).replace(" ", "")


def same_spelling(a: str, b: str) -> bool:
    return spelling(a) == spelling(b)


def refuse_too_many_lines(already_read: int, place: str) -> None:
    if already_read >= MAX_LINES:
        raise InputError(f"{place}: over the limit of {MAX_LINES:,} lines; score a part at a time")


@lru_cache(maxsize=64)
def keyword(text: str) -> str:
    """`Object Reference` and `object-reference` as `object_reference`."""
    return normalised(text).replace(" ", "_")


@lru_cache(maxsize=64)  # a file's lines have the same few keys
def _are_folded(keys: tuple[object, ...]) -> bool:
    return all(key == keyword(str(key)[:MAX_NAME_CHARS]) for key in keys)


def _refuse_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def _readable(text: str) -> str:
    if not text.strip():
        raise ValueError("the text is empty")
    return text


NotBoolean = BeforeValidator(_refuse_booleans)
WholeNumber = Annotated[int, Field(ge=-(2**53), le=2**53), NotBoolean]
Keyword = Annotated[str, Field(max_length=MAX_NAME_CHARS), AfterValidator(keyword)]
SceneName = Annotated[str, Field(max_length=MAX_NAME_CHARS)]
QuestionText = Annotated[str, Field(max_length=MAX_QUESTION_CHARS), AfterValidator(_readable)]


class Record(BaseModel):
    """A JSON object whose keys may be in any letter case."""

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError("expected an object with keys")
        if _are_folded(tuple(value)):
            return value
        folded = {keyword(str(key)[:MAX_NAME_CHARS]): item for key, item in value.items()}
        if len(folded) < len(value):
            raise ValueError("a key is given twice, in different spellings; keep one")
        return folded

    @classmethod
    def parse(cls, value: Any, place: str, layout: str = "") -> Self:
        """Raise an InputError that names the place and, if given, the right layout."""
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise InputError(
                f"{place}: {describe_invalid(error)}{layout and '; '}{layout}"
            ) from None
