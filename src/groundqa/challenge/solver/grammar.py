"""The words that give a question its structure, as patterns over lower-case text."""

POLITENESS = "please|(?:can|could) you(?: please)?"
COUNT = "how many(?: of)?|count(?: how many)?(?: the number of)?|(?:what is|find) the number of"
FIND = (
    "find|locate|identify|select|show(?: me)?|point (?:to|at)|(?:where|which|what) (?:is|are)|which"
)
ENDING = (
    "(?:(?:is|are) (?:there )?|(?:can|do) you see )?"
    "(?:in (?:total|all|(?:the|this) (?:scene|room|house)) )*(?:please )?"
)

DETERMINER = "the other|all(?: of)?(?: the)?|the|this|that|these|those|an?|another|any|some"
DEFINITE_PAIR = "the two|both(?: of)?(?: the)?"
PAIR = f"{DEFINITE_PAIR}|two"
FILLER = (
    "located|placed|positioned|situated|sitting|standing|lying|resting|hanging|hung|mounted|"
    "directly|right|just|also"
)
HOLDING = "with|without|has|have|having|holds|holding|contains|containing"
PLURAL = {"is": False, "does": False, "has": False, "it": False}
PLURAL |= {"are": True, "do": True, "have": True, "them": True}

RELATIONS = {
    "on": "on top of|on(?! top )|upon|atop",
    "in": "inside(?: of)?|in(?! front )|within",
    "above": "above|over",
    "below": "below|under|underneath|beneath",
    "near": "near(?: to)?|close to|nearby|by|around|at",
    "beside": "next to|beside|adjacent to|against",
}
ORDINALS = {"second": 2, "2nd": 2, "third": 3, "3rd": 3, "fourth": 4, "4th": 4}
DISTANCE_ORDERS = {
    "closest": "closest|nearest",
    "farthest": "(?:farthest|furthest)(?: away)?|most distant",
}
OTHER_ORDERS = {
    "biggest": "biggest|largest",
    "smallest": "smallest",
    "tallest": "tallest",
    "shortest": "shortest",
    "highest": "highest|topmost|uppermost",
    "lowest": "lowest",
}

# These depend on a viewpoint or on logic that the solver lacks. Taken for part of a noun, they
# would be ignored, so the parser stops at them.
_UNSUPPORTED = (
    "behind|front of|left|right|leftmost|rightmost|opposite|facing|across|along|far|away|"
    "outside (?:of|the|an?)|"
    "closer|nearer|farther|further|than|or|nor|except|only|each|every|no|other|"
    r"one|two|three|four|five|six|seven|eight|nine|ten|\d+|first|last"
)
_STRUCTURE = "|".join(
    (
        "and|but|which|is|are|do|does|can you|not|there|it|them|to|from|on|in|between|please",
        f"(?:{FILLER})(?= (?:{FILLER}|between|{'|'.join(RELATIONS.values())}|closest|nearest) )",
        DETERMINER,
        HOLDING,
        _UNSUPPORTED,
        *RELATIONS.values(),
        *ORDINALS,
        *DISTANCE_ORDERS.values(),
        *OTHER_ORDERS.values(),
    )
)
NOUN_WORD = rf"(?!(?:{_STRUCTURE}) )\S+"
