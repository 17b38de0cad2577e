"""The ways to write a number and its unit, and one plain spelling for them all."""

import re
from collections.abc import Callable
from functools import lru_cache

MACHINE_NUMBER = r"(?:\d{1,9}(?:\.\d{1,30})?|\.\d{1,30})(?:e[-+]?0?\d(?!\d))?"
NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
NUMBER = rf"(?<![\w.,])(?:\d{{1,9}},\d{{1,9}}|{MACHINE_NUMBER}|(?:{'|'.join(NUMBER_WORDS)})\b)"
_METRES_IN = {
    "km|kilomet(?:er|re)s?": 1000.0,
    "cms?|[cz]ent[i\xed] ?m[e\xe8]t(?:er|re|r[oi])s?|\u5398\u7c73|\u516c\u5206|\u0441\u043c": 0.01,
    "mm|mill?[i\xed] ?m[e\xe8]t(?:er|re|r[oi])s?|\u6beb\u7c73|\u043c\u043c": 0.001,
    "m|met(?:er|re|ro)s?|m\xe8tres?|\u7c73|\u043c": 1.0,
    "ft|f(?:oo|ee)t|\u82f1\u5c3a": 0.3048,
    r"inch(?:es)?|in(?![ -]\w)": 0.0254,
    "yds?|yards?": 0.9144,
}
UNIT = rf"(?:(?:{'|'.join(_METRES_IN)}|percent)(?![a-z])|%)"

Unit = tuple[str | None, float]  # its kind, which is "m", "%" or none, and its size in that kind

_UNITS_OF_NO_SET_LENGTH = r"(?:px|pixels|steps|paces|tiles|dm|decimet(?:er|re)s|miles|degrees)\b"
_ANY_UNIT = rf"(?:{UNIT}|{_UNITS_OF_NO_SET_LENGTH})"
_MARGIN = r",? ?(?:\xb1|\\pm|\+/?-|give or take|plus or minus) ?\d*\.?\d+"
_MARKUP = re.compile(r"<\|\w{1,30}\|>|\\(?:text|math|si)\w*|[\\{}\[\]$*`\"'~]")
_NAMED_UNIT = re.compile(
    rf"""(?:\bin\ |[(_])(?P<unit>{_ANY_UNIT})
       | (?<![a-z])units?\ *(?:[:=]|\ is\b)?\ *(?P<declared>[a-z]+)(?<!\ of)\b
       | (?:\A|(?<=[\n,]))\ *(?P<label>{_ANY_UNIT})\ *[:=]
       | (?<=[\n,:=\#)-])\ *(?P<alone>{_ANY_UNIT})\ *(?=[\n,.)]|\Z)""",
    re.X,
)


def unit_of(name: str | None) -> Unit:
    if name in ("%", "percent"):
        return "%", 1.0
    sizes = (size for names, size in _METRES_IN.items() if re.fullmatch(names, name or ""))
    return next((("m", size) for size in sizes), (None, 1.0))


def value_of(number: str) -> float:
    return float(NUMBER_WORDS.index(number) if number in NUMBER_WORDS else number.replace(",", "."))


def _fraction(found: re.Match[str]) -> str:
    return f"{int(found['whole'] or 0) + int(found['over']) / int(found['under']):.6g}"


def _prime(unit: str) -> Callable[[re.Match[str]], str]:
    """A mark after a digit is a unit, unless it closes a quotation."""
    return lambda found: found["quotation"] or f" {unit}"


_SPELLINGS: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(pattern, re.M), spelling)
    for pattern, spelling in (
        ("[\u2010-\u2015\u2212]|--", "-"),
        ("[\u2019\u2032]", "'"),
        ("\u201c|\u201d|''", '"'),
        (r"(?:[^\S\n]|&nbsp;)+", " "),
        (r"^ ?[-\u2022] |\A\+(?=\d)", ""),
        (r"<([a-z_]{1,30}(?: [^<>]{0,40})?)>", r"\1: "),
        (r"</[a-z_]{1,30}>", " "),
        (r"\\(?:approx|sim(?= ?\d))|\u2248", "~"),
        (rf"(?<=[a-z]){_MARGIN} ?{UNIT}|{_MARGIN}", ""),  # the unit of "2 +- 1 m" is the value's
        # Primes
        (r'(?<=\d)\\"', " inches"),
        (r"(?P<quotation>(?<!\w)'[^'\n]{0,200}')|(?<=\d)'(?![a-z])", _prime("ft ")),
        (r'(?P<quotation>(?<!\w)"[^"\n]{0,200}")|(?<=\d)"', _prime("inches")),
        (r"\b(ft|foot|feet) {1,2}(\d\d?)(?![\d.,]*\d| ?[a-z])", r"\1 \2 inches"),
        (r"\bft (?!\w)", "ft"),
        (rf"(\d ?(?:m|met(?:er|re)s?|ft|f[eo]+t)) and (?={NUMBER} ?(?:cm|centi|inch))", r"\1 "),
        # Thousands, which nobody groups in metres
        (r"(?<![\d.,])([1-9]\d{0,2})[, ](\d{3})(?= ?(?:mm|milli|cm|centi))", r"\1\2"),
        # Fractions
        (r"(?<![\w./])(?:(?P<whole>\d{1,3})[ -])?(?P<over>\d)[/\u2044](?P<under>[2348])(?![\d./])",
         _fraction),
        (r"\bhalf (?:of )?an? |\b(?:a|one)[ -]half[ -](?=met|f[eo])(?<!and a half )", "0.5 "),
        (rf"({NUMBER}) of an? (?={UNIT})", r"\1 "),
        (r"(?<!of )\ban? (?=(?:met(?:er|re)|foot|yard)\b)", "1 "),
        (rf"({NUMBER})( {UNIT})? and (?:a half|0\.5(?= ))",
         lambda found: f"{value_of(found[1]) + 0.5}{found[2] or ''}"),
        (rf"({NUMBER}) point ({NUMBER})",
         lambda found: f"{value_of(found[1]):g}.{value_of(found[2]):g}"),
        # Spans
        (r"(?<=\d) ?(?:->|\u2192|\\to) ?(?=\.?\d)", "-"),
        (rf"(\d|\d ?{UNIT}) ?(?:[-~\u301c\u5230\u81f3]|\.\.\.?) ?~?(?=\.?\d)", r"\1-"),
    )
]  # fmt: skip


def plain(text: str) -> str:
    """The text in lower case, with `1 1/2` as `1.5`, `5'` as `5 ft` and `1 ~ 2` as `1-2`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", text).casefold()  # as in distanceCm
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    return text


def unit_given_apart(number: float, reply: str, asked: str) -> Unit | None:
    """The unit of a number that stands without one, or None if the reply leaves it in doubt.

    It is the one that the number has elsewhere in the reply, else the one that the reply names
    beside it, as in `{"distance_cm": 240}`, else the one that was asked for.
    """
    text = _without_markup(reply)
    places = [m for m in re.finditer(NUMBER, text, re.A) if value_of(m[0]) == number]
    after = (re.match(rf"[ )]*\(?({_ANY_UNIT})", text[m.end() : m.end() + 30]) for m in places)
    names = {found[1] for found in after if found}
    is_beside = bool(names)
    for found in () if names else _NAMED_UNIT.finditer(text):
        names.add(found[found.lastgroup or 0])
        is_beside |= any(_belongs_to(found, place) for place in places[-3:])
    units = {name: unit_of(name) for name in names if name != asked}
    if all(unit[0] and unit == unit_of(asked) for unit in units.values()):
        return unit_of(asked)
    unit, *others = set(units.values())
    return unit if unit[0] and is_beside and not others and asked not in names else None


@lru_cache(maxsize=1)  # a reply may declare many numbers
def _without_markup(reply: str) -> str:
    return re.sub(" +", " ", _MARKUP.sub(" ", plain(reply)))


def _belongs_to(unit: re.Match[str], number: re.Match[str]) -> bool:
    """Whether the unit is in the number's label, or in the field that follows it."""
    if unit.end() <= number.start():
        return bool(re.fullmatch(r"[^\d.]{0,24}", unit.string[unit.end() : number.start()]))
    return bool(re.fullmatch(r"[\s,#-]*(?:[a-z]+_)?", unit.string[number.end() : unit.start()]))
