"""The words that give a question its structure, as patterns over lower-case text."""

POLITENESS = "please|(?:can|could) you(?: please)?"
COUNT = (
    "(?:tell me |count )?how many(?: of)?|(?:count|what is|find) the (?:total )?number of|"
    "what number of|count"
)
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
    "(?:sit|lie|hang)s?|can be (?:found|seen)|directly|right|just|also"
)
# Verbs only after "that" or "which": a plant stand is no plant that stands.
VERB_OR_NOUN = "(?:stand|rest)s?"
HOLDING = "with|without|has|have|having|holds|holding|contains|containing"
PLURAL = {"is": False, "does": False, "has": False, "it": False}
PLURAL |= {"are": True, "do": True, "have": True, "them": True}

RELATIONS = {
    "on": "on top of|on(?! top )|upon|atop",
    "in": "inside(?: of)?|in(?! front )|within",
    "above": "above|over",
    "below": "below|under|underneath|beneath",
    "near": "near(?: to)?|close to|nearby|by|around|surrounding|at the (?:foot|end|side) of|at",
    "beside": "next to|beside|adjacent to|against",
}
ORDINALS = {"second": 2, "2nd": 2, "third": 3, "3rd": 3, "fourth": 4, "4th": 4}
# "The closer chair" is the closest; "closer than" stops the parser.
DISTANCE_ORDERS = {
    "closest": "close(?:st|r)|neare(?:st|r)",
    "farthest": "f[au]rthe(?:st|r)(?: away)?|most distant",
}
OTHER_ORDERS = {
    "biggest": "bigge(?:st|r)|large(?:st|r)",
    "smallest": "smalle(?:st|r)",
    "tallest": "talle(?:st|r)",
    "shortest": "shorte(?:st|r)",
    "highest": "highe(?:st|r)|topmost|uppermost",
    "lowest": "lowe(?:st|r)",
}

# These depend on a viewpoint or on logic that the solver lacks. Taken for part of a noun, they
# would be ignored, so the parser stops at them.
_UNSUPPORTED = (
    "behind|front of|left|right|leftmost|rightmost|opposite|facing|across|along|far|away|"
    "outside (?:of|the|an?)|"
    "than|or|nor|except|only|each|every|no|other|"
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
