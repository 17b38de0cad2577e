"""Each tick's texts as edits of the tick before.

Prompts and evidence grow through a question, so in full they grow with the square of its length.
The edits also tell the page which parts are new.
"""

import json
import re

LONG_LINE_CHARS = 200
MAX_CHARS = 1 << 20

# Text that is new, or [start, count]: a run of the previous tick's pieces.
Edit = str | list[int]

_AFTER_PUNCTUATION = re.compile(r"(?<=[.;,] )|(?<=[\u3002\uff1b])")


def _pieces(text: str) -> list[str]:
    pieces = []
    # A break belongs to the line after it, so that adding a line leaves the last one unchanged.
    for line in filter(None, re.split(r"(?=\n)", text)):
        pieces += _AFTER_PUNCTUATION.split(line) if len(line) > LONG_LINE_CHARS else [line]
    return pieces


def _edits(before: list[str], pieces: list[str]) -> list[Edit]:
    positions = {piece: index for index, piece in reversed(list(enumerate(before)))}
    edits: list[Edit] = []
    run: list[int] = []
    following = 0
    for piece in pieces:
        in_step = following < len(before) and before[following] == piece
        if in_step and run:
            run[1] += 1
        elif in_step or piece in positions:
            following = following if in_step else positions[piece]
            edits.append(run := [following, 1])
        else:
            edits.append(piece)
            run = []
        following += 1
    return edits


def encode_texts(texts: list[str], budget_bytes: int) -> tuple[list[list[Edit]], list[int]]:
    """The edits that make each text, and the indexes of texts that were cut to fit the budget."""
    encoded: list[list[Edit]] = []
    cut: list[int] = []
    before: list[str] = []
    share_bytes = budget_bytes // max(len(texts), 1)
    for index, text in enumerate(texts):
        # A tick may take far more than its share, but must leave the later ones some of theirs.
        reserve = (len(texts) - index - 1) * share_bytes // 2
        allowance = max(budget_bytes - reserve, 0)
        kept = text[:MAX_CHARS]
        while True:
            pieces = _pieces(kept) + ["\n[cut short]"] * (kept != text)
            edits = _edits(before, pieces)
            size = page_bytes(edits)
            if size <= allowance or not kept:
                break
            kept = kept[: min(len(kept) * allowance // size, len(kept) * 3 // 4)]
        if kept != text:
            cut.append(index)
        encoded.append(edits)
        before, budget_bytes = pieces, budget_bytes - size
    return encoded, cut


def page_bytes(value: object) -> int:
    """The room that a value takes in a page, where markup characters are escaped."""
    text = json.dumps(value)
    return len(text) + 5 * sum(map(text.count, "<>&'"))
