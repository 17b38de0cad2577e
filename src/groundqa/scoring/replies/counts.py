"""Reading how many things a reply counts over all of a case's images."""

import re
from collections.abc import Iterator
from functools import partial

from groundqa.scoring.replies.exactness import is_inexact
from groundqa.scoring.replies.markup import CORRECTION, find_answer
from groundqa.scoring.replies.notation import NUMBER, UNIT, plain, value_of
from groundqa.scoring.replies.topic import DOUBT, is_denied, is_label_on_topic, stem

_MAX_NUMBERS = 100
_LARGER_WORDS = "thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty".split()  # noqa: SIM905
_LARGER_WORD = re.compile(rf"\b(?:{'|'.join(_LARGER_WORDS)})\b")
_CLAUSE_END = re.compile(
    r"[.;!?](?=\s|\Z)|\n|,(?=\s)|[()]| - |\b(?:but|because|since|while|which)\b"
)
_VIEW = r"(?:image|picture|photo|frame|view)"
_ORDINAL = r"(?:first|second|third|fourth|fifth|sixth|seventh|eighth|last|next|other|\d[snrt][tdh])"
_ALL_VIEWS = re.compile(rf"(?:{NUMBER} )(?:(?:of the|different|given|provided) )?{_VIEW}s\b")
_SOME_VIEWS = re.compile(rf"\b(?:{_ORDINAL}|that|each|every|per|one|another) {_VIEW}")
_VIEW_NUMBERS = re.compile(rf"\b{_VIEW}s? #?\d\b(?:(?:-|,? and |, ?)\d\b(?! [a-z]+s\b))*")
_TOTAL = re.compile(
    r"\b(?:so|therefore|thus|hence|overall|total|altogether|in all|across"
    r"|(?:mak|giv|leav)(?:es|ing)|different|distinct|unique)\b|="
)
_SUM = re.compile(r"(?:\d+ ?[-+] ?)+\d+ ?=")
_ENDS_A_SPAN = re.compile(rf"(?:\bbetween|{NUMBER} (?:or|to|and)) \Z")
_NO_TOTAL_AFTER = re.compile(  # it begins a span or a list, or is a part or a length
    rf" - ?\d|, \d| (?:or|to|and) (?:more|fewer|less|{NUMBER})| (?:more|of|{UNIT})(?![a-z])|%"
)
_MORE_TO_COUNT = re.compile(r"\b(?:plus|another|others?|more|also|and an?|(?:maybe|perhaps) \w+)\b")
_PRONOUN = re.compile(r"\b(?:same|another|other|each|this|that) one\b")
_NONE = re.compile(r"\A\W*none\W*\Z|\bno(?= [a-z])")


def read_count(reply: str, question: str = "", *, truncated: bool = False) -> float | None:
    """The reply's total. A span, a bound, or counts for single images alone are no answer."""
    read = partial(_count_in, question=question)

    def read_last_line(lines: list[str]) -> float | None:
        is_bare = [len(line.split()) <= 3 and re.search(r"\d", line) for line in lines[-2:]]
        return read(lines[-1]) if is_bare[1] and not is_bare[0] else None

    return find_answer(reply, question, read, read_last_line, truncated=truncated)


def _count_in(text: str, question: str) -> float | None:
    text = plain(CORRECTION.split(text)[-1])
    text = _LARGER_WORD.sub(lambda word: str(13 + _LARGER_WORDS.index(word[0])), text)
    text = _ALL_VIEWS.sub("images", _SUM.sub("=", text))
    if len(re.findall(NUMBER, text)) > _MAX_NUMBERS:
        return None
    totals, others, has_parts = set(), set(), bool(_MORE_TO_COUNT.search(text))
    for clause in _CLAUSE_END.split(_VIEW_NUMBERS.sub("that image", text)):
        counts = set(_counts(clause, question))
        if _SOME_VIEWS.search(clause):
            has_parts |= bool(counts)
        elif _TOTAL.search(clause):
            totals |= counts
        else:
            others |= counts
    opening = re.match(rf"\W*({NUMBER})(?:\.?\n|\. (?!\d)| \()", text)
    if opening and not totals and not DOUBT.search(text):  # and then its reasons
        return value_of(opening[1])
    found = totals or (set() if has_parts else others)
    return found.pop() if len(found) == 1 else None


def _counts(clause: str, question: str) -> Iterator[float | None]:
    """Each number in the clause that counts what was asked, or None for an inexact one."""
    clause = _NONE.sub("0", _PRONOUN.sub(" ", clause))
    asked = set(map(stem, re.findall(r"\w{3,}", question.casefold())))
    asked -= set(map(stem, ("the", "these", "how", "many", "different", "appear", "images")))
    for found in re.finditer(NUMBER, clause, re.A):
        before, after = clause[: found.start()], clause[found.end() :]
        words = re.findall(r"[a-z]+", after)[:4]
        is_bare = not words or re.match(r" (?:in (?:total|all)|total|altogether|across)\b", after)
        label = re.search(r"([a-z ]+):\W*\Z", before)
        if (
            is_bare
            and label
            and not (is_label_on_topic(label[1], question) or _TOTAL.search(before))
        ):
            continue
        if is_bare or asked.intersection(map(stem, words)):
            is_no_total = _ENDS_A_SPAN.search(before[-20:]) or _NO_TOTAL_AFTER.match(after)
            is_unsure = is_denied(clause, question) or DOUBT.search(clause) or "," in found[0]
            is_exact = not (is_no_total or is_unsure or is_inexact(before, after))
            yield value_of(found[0]) if is_exact else None
