"""Finding the part of a reply that gives its answer, past thinking, tags and prose."""

import re
import unicodedata
from collections.abc import Callable
from typing import TypeVar

MAX_PROSE_CHARS = 20_000
MAX_DECLARATIONS = 50

_Value = TypeVar("_Value")

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")
_OWN_TURN = re.compile(
    r"^assistant *(?::|$)|\bassistantfinal|<\|channel\|>final(?:<\|message\|>)?|\[/INST\]"
    r"|<\|im_start\|>assistant|<start_of_turn>model|(?<=[.>] )(?-i:ASSISTANT|Assistant):",
    re.I | re.M,
)
_UNTAGGED_THOUGHT = re.compile(
    r"\A(?:```think.*?```|thinking\.\.\..*?done thinking\.)", re.I | re.S
)
_TAG = re.compile(
    r"(?:[<\u25c1]|\[(?=/?(?-i:[A-Z]{3}|think)))\|?(?P<slash>/)?(?P<name>[a-z_:\u2581]{1,30})\|?[>\]\u25b7]",
    re.I,
)
_THINKING = re.compile(r"think|thought|reason|analysis|reflection|scratchpad|channel", re.I)
_ANSWERING = re.compile(r"answer|solution|conclusion|final|result|of_box", re.I)
_SPECIAL_TOKEN = re.compile(r"<\|[^<>\s]{1,40}\|>|</?(?:s|eos|bos|pad|end_of_\w{1,20})>")
_DECORATION = re.compile(r"```\w*|[*`$]|(?<!\w)_{1,3}|_{1,3}(?!\w)|\\[()\[\],; ]")
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]{1,30})\}\{([^{}]{1,30})\}")
_TIMES = re.compile(r"(?<=[\w)]) \* (?=[\d.(])|(?<=[\dm)])\*(?=\.?\d)|\\(?:times|cdot)")
_RAISED = re.compile(r"(?<=\d)(?=[\xb2\xb3\xb9\u2070-\u207b])")
_VULGAR_FRACTION = re.compile(r"(?<=\d)(?=[\xbc-\xbe\u2150-\u215e])")
_STEP = re.compile(
    r"^[ \t#>]{0,9}(?:step ?\d{1,2}\b[.:)]?|\(?(?P<number>\d{1,2})(?:[.)](?=\s|\Z)|\Z))"
    r"(?=(?P<rest>.*))",
    re.I | re.M,
)
CORRECTION = re.compile(r"\b(?:wait|actually|correction|on second thought|I mean)\b", re.I)
_SUPPOSITION = re.compile(r"\b(?:if|whether|not|cannot|unless)\b|n't\b", re.I)

_IS = r"""(?:\s{0,9}[:=]|\s+(?:is|would\ be|must\ be|should\ be)\b\s{0,9}:?)"""
_REST_OF_LINE = r"\s{0,99}(?=(?P<value>[^\n]{0,500}))"
# Chinese, Japanese, Korean, Russian, German, French, Spanish, Portuguese and Italian.
_ANSWER_ABROAD = (
    "\u7b54\u6848|\u7b54\u3048|\uc815\ub2f5|\u043e\u0442\u0432\u0435\u0442"
    "|antwort|r\xe9ponse|respuesta|resposta|risposta"
)
_FLAGS = re.I | re.X | re.S
_JSON_KEY = re.compile(
    r"""["'](?:final[_ ]?)?(?:answer|choice)["']\s{0,9}:\s{0,9}(?:\[\s{0,9}(?=[^,\]]{1,500}\]))?
        (?P<value>"(?:\\.|[^"\\]){0,500}"|'[^']{0,500}'|[\w.+-][^,}\]\n]{0,49})""",
    _FLAGS,
)
_MARKS = [
    re.compile(pattern, _FLAGS)
    for pattern in (
        r"\\boxed\{(?P<value>[^{}]{0,500})\}",
        rf"\bfinal\ (?:answer|choice){_IS}{_REST_OF_LINE}",
        r"(?:\A|(?<=[\n.!?]))[\ \t#>-]{0,9}(?:answer|final)\ {0,9}[:=\n\u2192]" + _REST_OF_LINE,
        rf"(?:{_ANSWER_ABROAD})\ ?[:\u662f\u4e3a\u70ba\u306f\uc740]:?{_REST_OF_LINE}",
    )
]
_IN_PROSE = re.compile(
    rf"\b(?:answer|(?:correct|best|right|my)\ (?:choice|option|letter)){_IS}{_REST_OF_LINE}", _FLAGS
)


def own_words(reply: str) -> str:
    """What the model said in its own turn, less its thinking."""
    # Normalising would otherwise run the digits together, and make "11/2" of one and a half.
    text = _RAISED.sub("^", _VULGAR_FRACTION.sub(" ", _INVISIBLE.sub("", reply)))
    text = unicodedata.normalize("NFKC", text)
    return _without_thinking(_UNTAGGED_THOUGHT.sub("", _OWN_TURN.split(text)[-1].lstrip()))


def visible_text(reply: str, *, truncated: bool = False) -> tuple[str, bool]:
    """The model's own words, and whether they are complete.

    Where tags enclose an answer, it is the text in the last and innermost pair.
    """
    text = own_words(reply)
    opened_at, enclosed = None, None
    for tag in _TAG.finditer(text):
        if not _ANSWERING.search(tag["name"]):
            continue
        if not _closes(tag):
            opened_at = tag.end()
        elif opened_at is not None:
            opened_at, enclosed = None, text[opened_at : tag.start()]
    if enclosed is not None:
        text, truncated = enclosed, False
    return _SPECIAL_TOKEN.sub("", text[0 if enclosed else opened_at :]).strip(), not truncated


def _without_thinking(text: str) -> str:
    kept: list[str] = []
    position: int | None = 0  # where the text that counts resumes; None inside a thought
    for tag in _TAG.finditer(text):
        if not _THINKING.search(tag["name"]):
            continue
        if _closes(tag):
            # A chat template may have opened the thought, and then all before this was one.
            kept, position = kept if position is None else [], tag.end()
        elif position is not None:
            kept, position = [*kept, text[position : tag.start()]], None
    return "\n".join(kept if position is None else [*kept, text[position:]])


def _closes(tag: re.Match[str]) -> bool:
    """As in </think>, <|end_of_thought|> and <channel|>."""
    lopsided = tag[0].endswith("|>") and not tag[0].startswith("<|")
    return bool(tag["slash"]) or tag["name"].lower().startswith("end") or lopsided


def find_answer(
    reply: str,
    question: str,
    read: Callable[[str], _Value | None],
    read_last_line: Callable[[list[str]], _Value | None],
    *,
    truncated: bool,
) -> _Value | None:
    """Read the most deliberate statement: a marked answer, else a bare last line, else prose.

    A truncated reply counts only if it marked its answer on a line that it finished.
    """
    text, is_complete = visible_text(reply, truncated=truncated)
    if not is_complete:
        text = text.rpartition("\n")[0]
    text, ends_mid_step = _without_step_numbers(_without_decoration(text))
    is_complete &= not ends_mid_step
    if question:
        text = re.sub(re.escape(question), " ", text, flags=re.I)
    if found := list(_JSON_KEY.finditer(text)):
        return _declared(found, read)
    if marks := [found for mark in _MARKS if (found := list(mark.finditer(text)))]:
        # The latest kind of mark comes first, since a box may hold a step of the working.
        marks.sort(key=lambda found: -found[-1].end())
        answers = (_declared(found, read) for found in marks)
        return next((answer for answer in answers if answer is not None), None)
    if not is_complete:
        return None
    lines = [line for line in text[-MAX_PROSE_CHARS:].splitlines() if line.strip()]
    if len(lines) > 1 and (answer := read_last_line(lines)) is not None:
        return answer
    if found := list(_IN_PROSE.finditer(text)):
        return None if _supposed(found[-1]) else _declared(found, read)
    return read(text) if len(text) <= MAX_PROSE_CHARS else None


def _without_decoration(text: str) -> str:
    text = _LATEX_FRACTION.sub(r" \1/\2", _LATEX_TEXT.sub(r"\1", text.replace("{,}", ",")))
    return _DECORATION.sub("", _TIMES.sub(" \xd7 ", text)).strip()


def _without_step_numbers(text: str) -> tuple[str, bool]:
    """The text less the numbers of its list, and whether it stops at the start of a step.

    A saved reply has no flag to say that it was cut off, so that is the only sign.
    """
    step, ends_mid_step = 0, False

    def unnumbered(found: re.Match[str]) -> str:
        nonlocal step, ends_mid_step
        number, rest = int(found["number"] or step + 1), found["rest"].strip()
        if not ((step and number == step + 1) or (number == 1 and rest) or not found["number"]):
            return found[0]
        step = number
        ends_mid_step = not rest and found.end("rest") == len(text)
        return ""

    return _STEP.sub(unnumbered, text), ends_mid_step


def _supposed(declaration: re.Match[str]) -> bool:
    """As in "I don't think the answer is B"."""
    before = declaration.string[max(0, declaration.start() - 200) : declaration.start()]
    return bool(_SUPPOSITION.search(re.split(r"[.,;:!?\n]", before)[-1]))


def _declared(found: list[re.Match[str]], read: Callable[[str], _Value | None]) -> _Value | None:
    """The last declaration, unless it contradicts an earlier one or is itself taken back."""
    *earlier, last = found[-MAX_DECLARATIONS:]
    answer = read(last["value"])
    _, *second_thoughts = CORRECTION.split(last.string[last.end("value") :][:MAX_PROSE_CHARS])
    if second_thoughts and read(second_thoughts[-1]) not in (answer, None):
        return None
    for declaration in reversed(earlier):
        if CORRECTION.search(last.string, declaration.end(), last.start()):
            break
        if read(declaration["value"]) not in (answer, None):
            return None
    return answer
