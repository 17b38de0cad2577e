"""Telling a number that a reply states from one that only bounds or builds another."""

import re

_BOUNDS = "least|most|more|less|than|over|under|above|below|within|beyond|up to|exceeds?|minimum"
_OPERATORS = r"plus|minus|times|twice|half of|x"
_LONGER_NUMBERS = r"hundred(?: and)?|thousand|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
_INEXACT_BEFORE = re.compile(
    rf"(?:\b(?:{_BOUNDS}|{_OPERATORS}|{_LONGER_NUMBERS}|option|choice) "
    r"|(?:[-+<>/^\xb7\xd7\xf7\u2044\u2264\u2265\u221a\u7c73]|[<>]=|\\[lg]eq?|sqrt[({]) ?"
    r"|\d,? "
    r"|\d (?!is|in|at|[cm]?m |ft )[^\W\d]{1,3} "  # a span in another language, as in "1 bis 2"
    r")\Z"
)
_INEXACT_AFTER = re.compile(
    r"\w|[-+/^\xb7\u2044]|[.,]\d| ?[+/\xd7\xf7] ?[\d(]| \d| x ?\d"
    r"| (?:or (?:more|less|fewer|closer|nearer|f[au]rther|greater)|at (?:most|least)|max|min"
    r"|plus|minus|times|hundred|thousand|dozen|and (?:a|one|three) (?:quarter|third))"
)


def is_inexact(before: str, after: str) -> bool:
    """Whether the number between these is a bound, a term of a sum, or a part of a longer one."""
    return bool(_INEXACT_BEFORE.search(before[-20:]) or _INEXACT_AFTER.match(after))
