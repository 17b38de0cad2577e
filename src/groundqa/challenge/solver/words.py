"""Everyday English for things in rooms. Nothing here is about one scene or one question."""

from functools import lru_cache

import inflection

from groundqa.challenge.records import normalised

Name = tuple[str, ...]  # singular words; the last is the head: ("coffee", "table") is a table

# Other names for the same thing, under the name that we compare by.
_SYNONYMS = {
    "bathtub": "tub, bath tub",
    "bookcase": "bookshelf, book shelf, book case",
    "carpet": "rug",
    "coffee machine": "coffee maker",
    "column": "pillar",
    "curtain": "drape",
    "decoration": "decoration item, decorative item, ornament",
    "desk lamp": "desk light",
    "door frame": "doorframe",
    "eyeglass": "eye glass, spectacle",
    "faucet": "tap",
    "file cabinet": "filing cabinet",
    "floor lamp": "floor light",
    "nightstand": "night stand, bedside table, night table, bedside cabinet",
    "phone": "telephone",
    "photo": "photograph",
    "potted plant": "pot plant, houseplant, house plant",
    "refrigerator": "fridge, refridgerator",
    "remote": "remote control, remote controller",
    "sofa": "couch, settee",
    "spot light": "spotlight",
    "stair": "staircase, stairway",
    "table lamp": "table light",
    "trashcan": "trash can, trash bin, garbage can, garbage bin, rubbish bin, waste bin, "
    "wastebasket, waste basket, dustbin, bin",
    "tv": "tv set",
    "tv cabinet": "tv stand, tv unit, tv console, media console",
    "wall lamp": "wall light, sconce",
    "wardrobe": "armoire",
    "water cooler": "water dispenser",
}
_REWRITES = sorted(
    (
        (f" {other} ", f" {name} ")
        for name, others in _SYNONYMS.items()
        for other in others.split(", ")
    ),
    key=lambda rewrite: -rewrite[0].count(" "),  # "trash bin" before "bin"
)

# Things that some people would include under the word, and others not.
KINDS = {
    "blanket": {"quilt", "duvet"},
    "cabinet": {"cupboard", "sideboard"},
    "chair": {"armchair"},
    "computer": {"laptop"},
    "cup": {"mug", "teacup"},
    "decoration": {"figurine", "sculpture", "statue"},
    "lamp": {"light", "chandelier"},
    "picture": {"painting", "photo", "drawing", "poster"},
    "plant": {"bamboo", "bonsai", "cactus", "fern", "palm"},
    "shoe": {"boot", "slipper", "sneaker"},
    "table": {"desk", "nightstand"},
}

# Words that stand in for each other when the scene has nothing under the one that was asked.
_STAND_INS = (
    "picture, painting, photo",
    "pillow, cushion",
    "lamp, light, lantern",
    "table, desk",
    "coffee table, tea table",
    "cup, mug",
    "plate, dish",
    "shelf, bookcase",
    "cabinet, cupboard",
    "wardrobe, closet",
    "railing, fence",
    "blanket, quilt, duvet",
    "figurine, statue, sculpture",
)
STAND_INS = [{tuple(name.split()) for name in group.split(", ")} for group in _STAND_INS]

# Adjectives that no box can confirm, but that make the thing no other kind of thing.
DESCRIPTIVE = {
    *("wooden", "wood", "metal", "plastic", "glass", "leather", "marble", "stone", "ceramic"),
    *("round", "square", "rectangular", "oval", "striped", "dark", "light", "bright", "pale"),
    *("old", "new", "open", "closed", "empty", "potted"),
}
# Names that end in a word for something else.
FALSE_KINDS = {("toilet", "paper"), ("toilet", "glass"), ("shower", "head"), ("range", "hood")}
# One object, although the word is plural.
PLURAL_IN_NAME_ONLY = {"stair", "curtain", "eyeglass", "headphone", "scissor", "blind", "drawer"}

_IRREGULAR = {"shelves": "shelf", "bookshelves": "bookshelf", "knives": "knife", "leaves": "leaf"}
_IRREGULAR |= {"canvas": "canvas", "canvases": "canvas", "cacti": "cactus", "cactuses": "cactus"}


def singular(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    # The library's Latin and "-ves" rules would give "cactu", "pastum", "stofe" and "basis".
    if word.endswith(("ss", "us", "a")):
        return word
    if word.endswith(("ves", "ases")):
        return word[:-1]
    return inflection.singularize(word)


def _head_last(text: str) -> list[str]:
    """A cup of coffee is a coffee cup."""
    container, _, content = normalised(text).partition(" of ")
    return [*content.split(), *container.split()]


def is_plural(text: str) -> bool:
    return any(singular(head) != head for head in _head_last(text)[-1:])


@lru_cache(maxsize=8192)
def name_of(text: str) -> Name:
    """A label or a question's noun in the form that is compared."""
    padded = f" {' '.join(map(singular, _head_last(text)))} ".replace(" television ", " tv ")
    for other, name in _REWRITES:
        padded = padded.replace(other, name)
    return tuple(padded.split()) or ("unknown",)


def head_of(text: str) -> str:
    return name_of(text)[-1]
