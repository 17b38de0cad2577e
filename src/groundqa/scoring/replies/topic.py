"""Whether a clause asserts something about what was asked, judged by the question's own words."""

import re
from functools import lru_cache

CLAUSE_END = re.compile(
    r"[.,;:!?](?=\s|\Z)|\n| - |\((?=not )|\b(?:but|because|so|since|while|whereas)\b"
    r"|\band(?= (?:the|an?|it|its|there|i|another) (?!half))"
)
CONCLUSION = re.compile(r"\b(?:so|therefore|thus|hence|overall|in total|best (?:guess|estimate))\b")
DOUBT = re.compile(
    r"\b(?:not (?:sure|certain|clear|possible)|un(?:sure|clear|certain|able|known)|impossible"
    r"|(?:hard|difficult) to|no (?:idea|way)|insufficient|either|whether|depends|sorry|wait"
    r"|(?:cannot|can't|can not|don't|do not) (?:be )?(?:tell|say|determine|know|answer)"
    r"|(?:cannot|can't|can not|don't|do not) (?:be )?see(?! (?:a|an|any) (?!image|picture|photo)))"
)
_DENIAL = re.compile(
    r"\b(?:not|no|never|neither|nor|cannot|if|wrong|incorrect|nicht|pas|non|n\xe3o|\u043d\u0435)\b"
    r"|n't\b|[\u4e0d\u6ca1\u6c92\u975e]|\u306a\u3044|\u307e\u305b\u3093|\uc544\ub2c8|\uc544\ub2d9"
)
_OPPOSITES = [
    (re.compile(rf"\b(?:{one})\b"), re.compile(rf"\b(?:{other})\b"))
    for pair in (
        ("(?:close|neare)(?:r|st)", "f[au]rthe(?:r|st)|(?:more|most) distant|less close"),
        ("(?:large|bigge)(?:r|st)|the most", "smalle(?:r|st)|the least"),
        ("(?:talle|highe)(?:r|st)", "(?:shorte|lowe)(?:r|st)"),
    )
    for one, other in (pair, pair[::-1])
]

_REACH = 200  # characters on either side of an answer in which its subject is looked for
_PREPOSITIONS = (
    "of|from|to|in|on|at|by|with|near|beside|behind|between|above|below|under|over|past|than"
    "|towards?|opposite|against|across|along|around|for|like|as"
)
_NOT_IN_A_NAME = (
    f"{_PREPOSITIONS}|the|an?|is|are|was|were|has|have|had|can|could|would|will|may|must|does|did"
    "|and|or|that|which|it|i|there|about|approximately|roughly|appears?|seems?|looks?|shows?"
)
_NOUN_PHRASE = re.compile(
    rf"(?:\b(?P<preposition>{_PREPOSITIONS}) )?\b(?:the|an?|another|some|its) "
    rf"(?P<name>(?:(?!(?:{_NOT_IN_A_NAME})\b)[a-z'-]+\b ?){{1,3}})"
)
_MEASURED_FROM = re.compile(
    r"(?: (?:side|away|ahead))? "
    r"(?:of|from|above|below|behind|beyond|past|in front of|to the \w+ of)"
    r" (?=(?:the|an?) )"
)
# As in "On the left is a door".
_SUBJECT_FOLLOWS = re.compile(r"(?: \w+)? (?:is|are|has|holds|shows|contains|stands|sits) ")
_IRREGULAR_PLURALS = {"people": "person", "children": "child", "mice": "mouse", "men": "man"}
_DIMENSIONS = {
    word: words[0]
    for words in (
        ("far", "distance", "range", "gap", "away", "apart"),
        ("high", "height", "tall"),
        ("wide", "width", "across"),
        ("long", "length"),
        ("deep", "depth"),
    )
    for word in words
}


def stem(word: str) -> str:
    """A form that a noun shares with its plural. It need not be a word."""
    root = _IRREGULAR_PLURALS.get(word, word)
    return re.sub("v$", "f", re.sub("i$", "y", root[:2] + root[2:].rstrip("es")))


@lru_cache(maxsize=1024)
def _stems(text: str) -> frozenset[str]:
    words = set(re.findall(r"[a-z]{2,}", text)) - {"the", "an", "is", "of", "to", "in", "or"}
    return frozenset(_DIMENSIONS.get(word) or stem(word) for word in words)


# Words for the view or for the answer itself, which name no object in particular.
_VIEW = _stems("image frame picture photo scene camera view viewer room robot")
_ANSWER = _stems(
    """answer choice option estimate guess result value number total count one object thing item
    position location coordinate pixel target spot measurement"""
)
_NEUTRAL = _VIEW | _ANSWER
_SAID_OF_THE_VIEWER = re.compile(r"\b(camera|room|robot|viewer)(?:'s)? (?:is|height)\b")
# Words that may stand in an answer's label, as in "My best estimate (cm):".
_LABELLING = _NEUTRAL | _stems(
    """my best final rough roughly estimated approximate approximately approx about predicted
    prediction measured likely actual closest nearest from it would be say so therefore thus
    conclusion summary output response reply text magnitude amount scalar depth dist unit
    revised refined corrected updated adjusted better rounded calculation solution here you go sure
    clearance free clear space path max maximum displacement movement translation separation
    meters metres cm centimeters centimetres mm millimeters feet ft inches"""
)
_RULE_OF_THUMB = re.compile(
    r"\b(?:assum\w+|suppos\w+|typical(?:ly)?|usually|normally|standard|average|each|per|every)\b"
)
# After a length, any other word is the thing that has that length, as in "a 2 m door".
_AFTER_A_LENGTH = re.compile(
    rf"(?! [a-z])| (?:{_NOT_IN_A_NAME}|ahead|forwards?|straight|off|out|back|up|distant|before"
    r"|until|based|given|judging|using|when|according|considering|here|now|overall|approx|give"
    r"|entfernt|de|clear|without|into|separat\w+|(?:al)?though|assuming)\b"
)


def is_denied(clause: str, question: str) -> bool:
    """Whether the clause negates, or says "farther" where the question asks for "closer"."""
    asked = question.casefold()
    return bool(_DENIAL.search(clause)) or any(
        one.search(asked) and other.search(clause) and not other.search(asked)
        for one, other in _OPPOSITES
    )


def is_on_topic(clause: str, start: int, end: int, question: str) -> bool:
    """Whether the answer in `clause[start:end]` is said of what the question asks about.

    Its subject must be named in the question, and it must be measured along the question's
    dimension and from the question's reference.
    """
    if not question:
        return True
    question, answer, after = question.casefold(), clause[start:end], clause[end : end + _REACH]
    asked = _stems(question)
    # In "Is X left or right of Y?", only X can be the subject and only Y the reference.
    relation = re.search(rf"\b{re.escape(answer)}\b(?: or \w+)? of ", question)
    references = _stems(question[relation.end() :]) if relation else asked
    subjects = _stems(question[: relation.start()]) if relation else asked
    if answer[:1].isdigit() and not _measures_what_was_asked(clause[:start], after, asked):
        return False
    if measured_from := _MEASURED_FROM.match(after):
        reference = _NOUN_PHRASE.match(after, measured_from.end())
        allowed = _NEUTRAL | (references if relation or answer[:1].isdigit() else set())
        if reference and not _stems(reference["name"]) & allowed:
            return False
    named = _subjects(clause[max(0, start - _REACH) : start])[-1:]
    if not named and answer not in question and _SUBJECT_FOLLOWS.match(after):
        named = _subjects(after)[:1]
    return not named or bool(named[0] & subjects)


def is_label_on_topic(label: str, question: str) -> bool:
    """Whether what stands before a colon names the answer, unlike "Confidence" or "Door height"."""
    if not question:
        return True
    asked = _stems(question.casefold())
    if len(label.split()) <= 3:
        return _stems(label) <= asked | _LABELLING
    return is_on_topic(f"{label} 0", len(label) + 1, len(label) + 2, question)


def names_what_was_asked(text: str, question: str) -> bool:
    return bool(_stems(text) & _stems(question.casefold()) - _NEUTRAL - {"point"})


def is_adjective(after: str, question: str) -> bool:
    """Whether the length that `after` follows describes the next word, as in "30 cm tiles"."""
    next_word = _stems("".join(after.split()[:1]))
    known = _stems(question.casefold()) & set(_DIMENSIONS.values()) if question else next_word
    return not (_AFTER_A_LENGTH.match(after) or next_word <= known)


def _measures_what_was_asked(before: str, after: str, asked: frozenset[str]) -> bool:
    """Judge by the dimension named right after the number, or else last before it."""
    viewer = _SAID_OF_THE_VIEWER.search(before[-_REACH:])
    if viewer and "high" in asked and stem(viewer[1]) not in asked:
        return False
    next_word = re.match(r"(?: in)? (\w+)", after)
    if next_word and next_word[1] in _DIMENSIONS:
        is_asked = _DIMENSIONS[next_word[1]] in asked
        return is_asked and (next_word[1] == "away" or not _RULE_OF_THUMB.search(before[-_REACH:]))
    if _RULE_OF_THUMB.search(before[-_REACH:] + after[:6]):
        return False
    named = re.findall(r"\b(?:distance|height|width|length)\b", before[-_REACH:])
    # Some questions ask for a distance without the word, and none for a height or a width.
    return not named or named[-1] == "distance" or _DIMENSIONS[named[-1]] in asked


def _subjects(text: str) -> list[frozenset[str]]:
    """The stems of each thing that the text names outside a prepositional phrase."""
    subjects = [_stems(plural) for plural in re.findall(r"\A ?([a-z]+s) are\b", text)]
    for found in _NOUN_PHRASE.finditer(text):
        if not found["preposition"]:
            subjects.append(_stems(found["name"]))
        elif found["preposition"] == "of" and subjects and not subjects[-1] & _DIMENSIONS.keys():
            subjects[-1] |= _stems(found["name"]) - _NEUTRAL  # a part of a chair is the chair
    return [stems for stems in subjects if not (stems & _ANSWER or (stems and stems <= _VIEW))]
