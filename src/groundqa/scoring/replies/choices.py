"""Reading the choice that a reply makes: by its letter, by its text, or by a number inside it."""

import re
from collections.abc import Sequence
from functools import partial

from groundqa.chat.letters import letters_of
from groundqa.scoring.replies.markup import find_answer
from groundqa.scoring.replies.quantities import bucket_of
from groundqa.scoring.replies.topic import CLAUSE_END, DOUBT, is_denied, is_on_topic

MAX_LINES = 200

_SPELLINGS = [
    (re.compile(pattern), spelling)
    for pattern, spelling in (
        ("[\u2010-\u2015\u2212]", "-"),
        ("\u2019", "'"),
        (r"[^\S\n]+", " "),
        (r"\b(?:centre|centered|centred|central|middle)\b", "center"),
        (r"(?<=\d) ?(?:meters?|metres?|m)\b", " m"),
        (r"(?<=\d) ?(?:[-~]|to) ?(?=\d)", "-"),
        (r"(?<=\d)(?: \+| or more\b)", "+"),
        (r"\bless than\b", "under"),
        (r"\Ano (?=(?:i|it|the|there|they)\b)", "no, "),
        (r"\b(left|right)(?:-? ?most|-hand)\b", r"\1"),
        (r"\b(far|top|bottom|upper|lower)-(?=left|right)", r"\1 "),
    )
]
_WRAPPING = " \t\n\"'\u201c\u201d\u2018\u2019.,;:!\u3002#>"
_SENTENCE_END = re.compile(r"[.!?](?=\s|\Z)|\n")
_LEADING_LETTER = re.compile(
    r"""(?:(?i:option|choice|letter|answer)\ )?
    (?: [(\[](?P<bracketed>[A-Za-z])[)\]]
      | (?P<marked>[A-Za-z])(?:[.):](?!\w\.)|\Z|\ *\n)
      | (?P<spaced>[A-Z])(?= ["',](?![a-z]) | \ [-(\u2013\u2014]
                           | \ (?:because|since|is\ correct|is\ the\ (?:correct\ )?answer)\b) )""",
    re.X,
)
_LETTER_IN_PROSE = re.compile(
    r"""(?: \([A-Z]\)
          | \b(?i:option|choice|letter|choose|pick|select|say|go\ with|it's|it\ is)\ [A-Z]\b
          | \A\ ?(?:(?:or|and|maybe)\ )?[A-Z]\) )
        (?:(?:/|\ or\ |\ and\ )[A-Z]\b)*""",
    re.X,
)
_ANOTHER_LETTER = re.compile(
    r"""[\s,/&"']*(?:(?:or|and|maybe|possibly)\b\ ?)*\(?[A-Z](?:[).,]|\ (?:or|and)\b|\Z)""", re.X
)
_OTHER_SENSES = re.compile(
    r"\b(?:(?:all|that's|that is|you're|you are) right"
    r"|(?<!more )than (?!\d)[^.,;\n]{0,60}"
    r"|(?:its|their) (?:left|right)|(?:nothing|none|has|have|had|was|were) left|left (?:out|behind)"
    r"|right (?=answer|choice|option|now|away|t?here|next|in\b|at\b|by\b|be[hfs]|above|under))"
)
# What follows an opening "Yes," or "Right!" that was only a manner of speaking.
_SMALL_TALK = re.compile(
    r"\W*(?:let(?: me|'s)|i can help|i (?:cannot|can't|don't|do not) see (?:an|any|the) image)"
)
_SYNONYMS = dict.fromkeys(("true", "yeah", "yep"), "yes") | {
    "false": "no",
    "nope": "no",
    "none": "0",
}


def read_choice(
    reply: str, choices: Sequence[str], question: str = "", *, truncated: bool = False
) -> str | None:
    """The choice that the reply makes, of `choices` in the order shown, or None."""
    verbatim = {choice.casefold().rstrip("."): choice for choice in choices}  # it may hold markup
    if not truncated and (spelled := verbatim.get(reply.strip().casefold().rstrip("."))):
        return spelled
    read = partial(_read_statement, choices=choices, question=question)
    return find_answer(
        reply, question, read, partial(_read_last_line, choices=choices), truncated=truncated
    )


def _read_last_line(lines: list[str], choices: Sequence[str]) -> str | None:
    """A choice on a line of its own, unless it only ends a list of some others."""
    *earlier, last = (_bare(line, choices) for line in lines[-MAX_LINES:])
    listed = set(earlier) - {None}
    return last if listed <= {last} or listed == set(choices) else None


def _bare(line: str, choices: Sequence[str]) -> str | None:
    """The choice that the line gives by its letter, its text or both, and nothing else."""
    line, by_letter = line.strip(_WRAPPING), dict(zip(letters_of(choices), choices, strict=False))
    if not (by_letter and (lead := _LEADING_LETTER.match(line))):
        return _exactly(line, choices) if len(line) < 200 else None
    choice, rest = by_letter.get(lead[lead.lastgroup or 0].upper()), line[lead.end() :]
    return choice if not rest.strip() or _exactly(rest, choices) == choice else None


def _read_statement(text: str, choices: Sequence[str], question: str) -> str | None:
    text = text.strip(_WRAPPING)
    if named := _exactly(text, choices):
        return named
    by_letter = dict(zip(letters_of(choices), choices, strict=False))
    if by_letter and (lead := _LEADING_LETTER.match(text)):
        choice, rest = by_letter.get(lead[lead.lastgroup or 0].upper()), text[lead.end() :]
        return None if _contradicts_letter(rest, choice, by_letter, question) else choice
    if by_letter and text[:1] in by_letter and _exactly(text[1:], choices) == by_letter[text[0]]:
        return by_letter[text[0]]
    words = _canonical(text)
    opening, *later = CLAUSE_END.split(words, maxsplit=1)
    if named := _exactly(opening, choices):
        return None if _withdrawn(named, words, "".join(later), choices, question) else named
    if DOUBT.search(words):
        return None
    named_choices = _mentions(words, choices, question) | _letter_mentions(
        text, by_letter, question
    )
    if not named_choices:
        return bucket_of(text, choices, question)
    return named_choices.pop() if len(named_choices) == 1 else None


def _canonical(text: str) -> str:
    text = text.casefold()
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    return text.strip(_WRAPPING)


def _exactly(text: str, choices: Sequence[str]) -> str | None:
    """The choice that the whole text spells."""
    words = _canonical(text)
    bare = words.strip(_WRAPPING + "()[]<>").removeprefix("- ")
    for spelling in (words, bare, _SYNONYMS.get(bare)):
        if matches := [choice for choice in choices if _canonical(choice) == spelling]:
            return matches[0] if len(matches) == 1 else None
    return None


def _contradicts_letter(
    rest: str, choice: str | None, by_letter: dict[str, str], question: str
) -> bool:
    """As in "A. right" when A is left, "A, B", or the list of choices read back."""
    choices = list(by_letter.values())
    clause = CLAUSE_END.split(rest.lstrip(_WRAPPING + "-"), maxsplit=1)[0]
    spelled = _exactly(clause, choices) or bucket_of(_canonical(clause), choices, question)
    said = _mentions(_canonical(clause), choices, question)
    others = {by_letter.get(letter) for letter in re.findall(r"(?<!\w)([A-Z])[.)](?:\s|\Z)", rest)}
    return bool(
        spelled not in (choice, None)
        or (said and choice not in said)
        or _ANOTHER_LETTER.match(rest)
        or others - {choice, None}
        or re.match(r"\W*(?![A-Z] is)(?:\w+ ){0,3}is (?:wrong|incorrect|not correct)", rest)
        or re.search(r"\b(?:wait|correction)\b", rest, re.I)
    )


def _withdrawn(named: str, words: str, later: str, choices: Sequence[str], question: str) -> bool:
    """Whether a reply that opens with a choice goes on to offer another, or to ask."""
    sentence = _SENTENCE_END.split(words, maxsplit=1)[0]
    if words.startswith("?", len(sentence)) or DOUBT.match(later.strip()):
        return True
    if _SMALL_TALK.match(later):
        return True
    parts = set(re.split(r"[.,;/\n]|\bor\b|\bactually\b", later))
    listed = {_exactly(part, choices) for part in parts}
    return bool((listed | _mentions(sentence, choices, question)) - {named, None})


def _letter_mentions(text: str, by_letter: dict[str, str], question: str) -> set[str]:
    asserted = set()
    for clause in CLAUSE_END.split(text):
        if not is_denied(clause.lower(), question):
            # A letter that ends a clause is a choice in any language, unless others are beside it.
            if re.search(r"(?<![\w'-])[A-Z]\W{0,9}\Z", clause, re.A):
                asserted |= set(re.findall(r"\b(?!A [a-z]+ [a-z])[A-Z]\b", clause, re.A))
            for mention in _LETTER_IN_PROSE.finditer(clause):
                asserted |= set(re.findall(r"\b[A-Z]\b", mention[0], re.A))
    return {choice for letter, choice in by_letter.items() if letter in asserted}


def _mentions(words: str, choices: Sequence[str], question: str) -> set[str]:
    """The choices that the text asserts: whole words, not denied, not in another sense."""
    asserted = set()
    longest_first = sorted(((_canonical(c), c) for c in choices), key=lambda pair: -len(pair[0]))
    for clause in CLAUSE_END.split(_OTHER_SENSES.sub(" ", words)):
        found = set()
        for spelling, choice in longest_first:
            if not spelling or spelling.isdigit() or spelling not in clause:
                continue  # a lone number may count something else: `bucket_of` decides
            pattern = rf"(?<![\w.+-]){re.escape(spelling)}(?![\w+'-]|\.\d)"
            if spelling == "no" or (len(spelling) == 1 and spelling.isalpha()):
                pattern += r"(?=\W*\Z| (?:or|and)\b|/)"  # not the "no" of "no doubt"
            if any(is_on_topic(clause, *m.span(), question) for m in re.finditer(pattern, clause)):
                found.add(choice)
            clause = re.sub(pattern, "#", clause)
        if not is_denied(clause, question):
            asserted |= found
    return asserted
