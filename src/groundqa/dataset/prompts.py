"""How a case is put to a model, in evaluations and in exports. The label plays no part."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from groundqa.chat.letters import letters_of
from groundqa.chat.points import CONVENTIONS, PointFormat, shrunk_size
from groundqa.dataset.cases import Case, Number, Point
from groundqa.errors import FrameError, InputError
from groundqa.files.images import picture_size
from groundqa.questions.family import COUNT

MAX_TEMPLATE_CHARS = 20_000
_FIELDS = ("question", "choices", "instruction")
_PLACEHOLDER = re.compile(r"\{\{ *(\w+) *\}\}|\{ *(\w+) *\}")


def prompt_for_case(
    root: Path,
    case: Case,
    *,
    rotation: int = 0,
    blind: bool = False,
    points: PointFormat = "pixels",
    max_pixels: int | None = None,
    template: str | None = None,
) -> str:
    """The text that goes with the case's images. `root` is the dataset's folder.

    A template may leave out the instruction to pick a choice. The choices themselves, and the unit
    of a number or a point, are added where it has no place for them.
    """
    shown = rotated(case.choices, rotation)
    marks = [f"{letter}." for letter in letters_of(shown)] or ["-"] * len(shown)
    fields = {
        "question": case.question,
        "choices": "\n".join(f"{mark} {text}" for mark, text in zip(marks, shown, strict=True)),
        "instruction": _instruction(root, case, points, max_pixels),
    }
    # Otherwise the blind score would measure how readily a model declines.
    notes = ["No image is given, so make your best guess."] if blind else _image_notes(case)
    if template is None:
        choices = fields["choices"] and f"Choices:\n{fields['choices']}"
        lines = [f"Question: {case.question}", choices, *notes, fields["instruction"]]
    else:
        needed = "choices" if shown else "instruction"
        lines = [
            _PLACEHOLDER.sub(lambda found: fields.get(_name(found), found[0]), template).strip(),
            "" if needed in _names_in(template) else fields[needed],
            *notes,
        ]
    return "\n".join(filter(None, lines))


def question_with_notes(case: Case) -> str:
    """The part of the prompt for a tool that adds the choices and an instruction by itself."""
    return "\n".join([case.question, *_image_notes(case)])


def check_template(template: str) -> str:
    """The template as it is stored. Braces that name no field, as in JSON, stay as they are."""
    names = _names_in(template)
    for name in sorted(names - set(_FIELDS)):
        if meant := get_close_matches(name, _FIELDS, 1, cutoff=0.8):
            raise InputError(f"the prompt has {{{name}}}; did you mean {{{meant[0]}}}?")
    if "question" not in names:
        raise InputError("the prompt has no {question}; write that where the question goes")
    return template.strip()


def rotated(choices: Sequence[str], rotation: int) -> list[str]:
    return [*choices[rotation:], *choices[:rotation]]


def image_size(path: Path) -> tuple[int, int]:
    """The image's width and height in pixels, from its header."""
    try:
        with path.open("rb") as file:
            size = picture_size(file)
    except FrameError as error:
        raise InputError(f"{path}: {error}") from None
    except FileNotFoundError:
        size = None
    if size is None:
        raise InputError(f"{path} is missing or damaged; restore it or remove its cases")
    return size


def _image_notes(case: Case) -> list[str]:
    return ["The images are in order, from first to last."] if case.images[1:] else []


def _instruction(root: Path, case: Case, points: PointFormat, max_pixels: int | None) -> str:
    match case.answer:
        case Number(unit=unit) if unit == COUNT:
            return "Answer with one whole number."
        case Number(unit=unit):
            return f"Answer with one number, in {'meters' if unit == 'm' else unit}."
        case Point():
            size_wh = shrunk_size(image_size(root / case.image), max_pixels)
            return CONVENTIONS[points].instruction(size_wh)
    return f"Answer with {'the letter' if letters_of(case.choices) else 'one of the choices'}."


def _name(placeholder: re.Match[str]) -> str:
    return (placeholder[1] or placeholder[2]).lower()


def _names_in(template: str) -> set[str]:
    return set(map(_name, _PLACEHOLDER.finditer(template)))
