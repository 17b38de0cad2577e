"""Reading the point that a reply gives: a tuple, Qwen's or Gemini's JSON, or Molmo's tags."""

import re
from dataclasses import dataclass
from itertools import islice, pairwise

from groundqa.chat.points import CONVENTIONS, Pair, PointFormat
from groundqa.scoring.replies.markup import CORRECTION, MAX_DECLARATIONS, visible_text
from groundqa.scoring.replies.notation import MACHINE_NUMBER
from groundqa.scoring.replies.topic import (
    CLAUSE_END,
    CONCLUSION,
    is_denied,
    is_label_on_topic,
    is_on_topic,
    names_what_was_asked,
)

MAX_POINTS = 200  # that are looked at in one statement

_FLAGS = re.I | re.X
_NUMBER = rf"-?{MACHINE_NUMBER}(?:\.(?=[\s,\])]))?"  # NumPy prints 12.0 as "12."
_SPELLINGS = [
    (re.compile(pattern), spelling)
    for pattern, spelling in (
        (r"np\.(?:float|int)\d\d\(([^()]{1,40})\)", r"\1"),
        (r"\\(?:left|right|[,; !])|[*$]|\\(?=[()\[\]])|(?<=\d) ?(?:px|pixels)\b", ""),
        (r"[\"'](-?[\d.]{1,30})[\"']", r"\1"),
        (r"(?<=\d),\s{1,40}(?=-?\d)", ", "),  # so that one line of a longer list is no pair
        (r"\brow, ?col(?:umn)?\b", "y, x"),
    )
]
_BRACKETED = rf"[(\[]\s{{0,40}}{_NUMBER}\s{{0,40}},\s{{0,40}}{_NUMBER}\s{{0,40}}[)\]]"
_IS = r"""["']?\ ?[:=]\ ?"""
_WHOLE = r"(?![\d.]*\d|\ ?(?:[-+/\u2013~]|to\b)\ ?\d)"  # not a span, or the start of a sum
_POINT = re.compile(
    rf"""<points\ coords="(?:\d+\ )?\d+\ (?P<molmo_x>\d{{1,4}})\ (?P<molmo_y>\d{{1,4}})
            (?=[";]|\ \d+\ \d+\ \d)
       | \b(?P<axis>[xy])1?{_IS}(?P<named>{_NUMBER}){_WHOLE}(?P<named_percent>%)?[^\d]{{1,40}}?
            \b(?!(?P=axis))[xy]1?{_IS}(?P<other>{_NUMBER}){_WHOLE}
       | (?:[(\[](?P<order>[xy]),\ ?[xy][)\]]\ ?(?:[:=]|is|are)?\ ?)?
            (?:(?P<opened>[(\[]|<point>)|^)\s{{0,40}}(?P<first>{_NUMBER})(?P<percent>%)?
            (?:\s{{0,40}}[,;]\s{{0,40}}|\ {{1,40}})(?P<second>{_NUMBER})%?
            \s{{0,40}}?(?:[)\]]|</point>|(?(opened)(?!)|\.?$))""",
    _FLAGS | re.M,
)
_BOX = re.compile(
    rf"""(?:<box>|b(?:ounding\ )?box\w*|box_2d|"box"|rectangle|polygon|contour|vertices)
            [^\d\n]{{0,30}}?{_BRACKETED}[^\d\n]{{0,9}}{_BRACKETED}(?:[\s,]{{0,9}}{_BRACKETED})*
       | {_BRACKETED}[\s,]{{0,9}}{_BRACKETED}\]?\ (?:is|as)\ (?:\w+\ ){{1,2}}b?box
       | {_BRACKETED}\ ?(?:[-\u2013\u2192]|to)\ ?{_BRACKETED}
       | {_BRACKETED},?\ (?:with|and)\ (?:a\ )?width
       | \bx{_IS}{_NUMBER}\W{{1,9}}y{_IS}{_NUMBER}\W{{1,9}}z{_IS}
       | \b(?:from|between)\ [^\d\n]{{0,20}}?{_BRACKETED}\ (?:to|and)\ [^\d\n]{{0,20}}?{_BRACKETED}
       | (?:top|upper).?left[^\d\n]{{0,16}}?{_BRACKETED}[^\d]{{0,16}}?
            (?:bottom|lower).?right[^\d\n]{{0,16}}?{_BRACKETED}
       | (?<!<points\ )\b[xy]1{_IS}{_NUMBER}(?:[^\d]{{1,20}}?\b[xy][12]{_IS}{_NUMBER}){{3}}
       | (?:\b(?:[xywh]|width|height){_IS}{_NUMBER}[^\w{{}}]{{0,20}}){{4}}""",
    _FLAGS,
)
_LOOSE_PAIRS = re.compile(rf"(?P<list>\[\s*)?{_BRACKETED}(?:[\s,]{{0,9}}{_BRACKETED})+", _FLAGS)
# What stands before a pair that describes the image, or a part of a box.
_NOT_A_PLACE = re.compile(
    r"""(?: (?:origin|size|resolution|dimensions?|shape|ranges?)\b["']?
          | (?<!in\ the\ )(?<!of\ the\ )\b(?:image|picture)(?=\ is|:)
          | \be\.g\.,? | \bfor\ example,? | "b?box"
          | (?<![xy],\ )(?<![xy],)(?<!and\ )\b[xy]["']?(?=\ ?[:=])
          | \b[xy]\ (?:is\ |lies\ |runs\ )?(?:in|within|\u2208)
          | (?<!in\ the\ )(?:top|upper|bottom|lower).(?:left|right)\ corner
        )(?:\ (?:is|are|of|at|as))*[\s:=]*\Z""",
    _FLAGS,
)
_KEY = re.compile(r"""\b(?:point|answer|coord|cent|position)\w*["']?\ ?:[\s\[{"']*\Z""", re.I)
_ORDER_AFTER = re.compile(r"[^\d\n.]{0,24}?(?:[(\[\"]|\bas |\bin )(y,? ?x|x,? ?y)\b", re.I)
_OWN_LABEL = re.compile(r"""["'](?:label|name|object)["']: ?["']([^"']*)""")
_LABEL = re.compile(r"([a-z][a-z ]*):\s*\Z")
_NOT_PROSE = re.compile(
    r""" "[^"\n]{0,500}" | '[^'\n]{0,99}' | <point[^<]{0,999}</points?> | </?\w+> | ```\w*
       | \b(?:[xy]\d?|array|tensor)\b | (?<=\d)\.?e(?=[-+\d])""",
    _FLAGS,
)
_MARK = re.compile(r"\b(?P<final>final )?answer\b\W{0,9}?(?:is\b|:)|(?P<boxed>\\boxed)", re.I)


@dataclass(frozen=True)
class WrittenPoint:
    numbers: Pair
    axes_named: bool  # the numbers are x and y, whichever comes first in the convention
    implied: PointFormat | None  # the convention that its form always has

    def to_fractions(self, points: PointFormat | None, size_wh: tuple[int, int]) -> Pair:
        convention = CONVENTIONS[points or self.implied or "pixels"]
        is_swapped = self.axes_named and convention.y_first
        return convention.to_fractions(self.numbers[::-1] if is_swapped else self.numbers, size_wh)


def read_point(reply: str, question: str = "", *, truncated: bool = False) -> WrittenPoint | None:
    """The point of a marked answer, else of the closing lines, else the only one in the prose.

    Of a list of points the first counts. A box is no point.
    """
    text, is_complete = visible_text(reply, truncated=truncated)
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    marks = list(_MARK.finditer(text))[-MAX_DECLARATIONS:]
    if marks and re.search(r"\d", text[marks[-1].end() :]):
        return _marked_point(marks, question)
    # A cut-off list of points still has its first; cut-off prose may have been only working.
    if not is_complete and not text.startswith(("[", "(", "{", "<", "`")):
        return None
    return _only_point(_bare_lines(text, question) or text, question)


def _marked_point(marks: list[re.Match[str]], question: str) -> WrittenPoint | None:
    """The last mark's, unless it contradicts an earlier one without taking that back."""
    text = marks[0].string
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    *earlier, last = (text[mark.end() : end] for mark, end in zip(marks, ends, strict=True))

    def point_in(statement: str) -> WrittenPoint | None:
        line = statement.strip(" :\n").partition("\n")[0]
        is_enough = _POINT.search(line) and not CORRECTION.search(statement)
        return _only_point(line if is_enough else statement, question)

    point = point_in(last)
    if marks[-1].lastgroup or CORRECTION.search("".join(earlier)):
        return point
    return point if all(point_in(statement) in (point, None) for statement in earlier) else None


def _is_prose(text: str) -> bool:
    return bool(re.search(r"[^\W\d_]", _NOT_PROSE.sub("", text)))


def _bare_lines(text: str, question: str) -> str | None:
    """The closing lines that hold coordinates and no words, or else such a first line."""
    lines = text.splitlines()
    start = next((n for n in range(len(lines), 0, -1) if _is_prose(lines[n - 1])), 0)
    closing, lead_in = "\n".join(lines[start:]), lines[start - 1].casefold() if start else ""
    if len(re.findall(_NUMBER, closing)) > 1:
        return (
            None if _NOT_A_PLACE.search(lead_in) or _is_mislabelled(lead_in, question) else closing
        )
    is_bare = lines and _POINT.fullmatch(lines[0].strip(" ."))
    return lines[0] if is_bare and not CORRECTION.search(text) else None


def _is_mislabelled(before: str, question: str) -> bool:
    label = _LABEL.search(before[-100:])
    return bool(label and not is_label_on_topic(label[1], f"{question} center centre point json"))


def _only_point(text: str, question: str) -> WrittenPoint | None:
    text = _LOOSE_PAIRS.sub(_unless_corners, _BOX.sub(" box ", text))
    found = [
        match
        for match in islice(_POINT.finditer(text), MAX_POINTS)
        if not _NOT_A_PLACE.search(_before(match))
    ]
    found = [match for match in found if _KEY.search(_before(match))] or found
    if not found:
        return None
    if _is_list(found):
        found = [next((match for match in found if _is_named_as_asked(match, question)), found[0])]
    elif len(set(map(_written, found))) > 1:
        found = _settled_on(found, question)
    return _written(found[-1]) if found and _is_asserted(found[-1], question) else None


def _settled_on(found: list[re.Match[str]], question: str) -> list[re.Match[str]]:
    """Of different points in prose, the only one said of what was asked, or the one concluded."""
    asserted = [match for match in found if _is_asserted(match, question)]
    if len(asserted) == 1:
        sentence = re.split(r"[.\n)\]]", _before(asserted[0]).casefold())[-1]
        if names_what_was_asked(sentence, question):
            return asserted
    between = found[0].string[found[-2].end() : found[-1].start()]
    return found[-1:] if CONCLUSION.search(between.casefold()) or CORRECTION.search(between) else []


def _unless_corners(run: re.Match[str]) -> str:
    """Qwen2-VL writes a box as `(x1,y1),(x2,y2)`, and a server may drop the tokens round that."""
    numbers = [float(number) for number in re.findall(_NUMBER, run[0], re.I)]
    boxes = [numbers[start : start + 4] for start in range(0, len(numbers), 4)]
    are_corners = all(len(box) == 4 and box[0] < box[2] and box[1] < box[3] for box in boxes)
    return " box " if are_corners and not run["list"] else run[0]


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - 100) : match.start()]


def _is_named_as_asked(match: re.Match[str], question: str) -> bool:
    """Whether its JSON object has a label that names what was asked."""
    after = match.string[match.end() : match.end() + 100]
    label = _OWN_LABEL.search(_before(match).rpartition("{")[2] + after.partition("}")[0])
    return bool(label and names_what_was_asked(label[1].casefold(), question))


def _is_list(found: list[re.Match[str]]) -> bool:
    """Whether only punctuation and labels part the points, with no other key or word."""
    text = found[0].string
    start = text.rfind("\n", 0, found[0].start()) + 1
    if not _is_prose(text[start : found[-1].end()] + "</point>"):
        keys = {tuple(re.findall(r"\w+(?=[\"']\s*:\s*\Z)", _before(match))) for match in found}
        return len(keys - {()}) <= 1
    gaps = (text[one.end() : other.start()] for one, other in pairwise(found))
    return all(re.fullmatch(r"[\s,]*", gap) for gap in gaps)


def _is_asserted(match: re.Match[str], question: str) -> bool:
    """Whether its clause says it of what was asked about, and does not deny it."""
    if _is_mislabelled(before := _before(match).casefold(), question):
        return False
    before = re.sub(
        r"\b(?:the|its) (?:cent\w+|middle)\b(?! of)", "it", CLAUSE_END.split(before)[-1]
    )
    after = match.string[match.end() : match.end() + 40].casefold()
    if re.match(r"\W*(?:but that|which|that)? ?(?:is|was) (?:not|wrong)\b|,? but that\b", after):
        return False
    return not _is_prose(before + '"') or (
        not is_denied(before, question)
        and is_on_topic(f"{before}#", len(before), len(before) + 1, question)
    )


def _written(match: re.Match[str]) -> WrittenPoint:
    if match["molmo_x"]:
        return WrittenPoint((float(match["molmo_x"]), float(match["molmo_y"])), True, "thousand")
    first, second = match["first"] or match["named"], match["second"] or match["other"]
    numbers, order = (float(first), float(second)), _ORDER_AFTER.match(match.string, match.end())
    first_axis = match["axis"] or match["order"] or (order[1][0] if order else "")
    # Qwen writes Molmo's tag too, but in whole pixels.
    is_molmo = match["axis"] and "<point" in _before(match) and "." in first and max(numbers) <= 100
    is_percent = is_molmo or match["percent"] or match["named_percent"]
    return WrittenPoint(
        numbers[::-1] if first_axis.lower() == "y" else numbers,
        bool(first_axis),
        "percent" if is_percent else None,
    )
