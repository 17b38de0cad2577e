"""Why a box may not be what it is called."""

from dataclasses import dataclass
from enum import StrEnum


class DoubtKind(StrEnum):
    ON_IGNORE_MASK = "on_ignore_mask"
    LIKE_OWN_BODY = "like_own_body"
    CUT_BY_TILE = "cut_by_tile"
    LOW_CONFIDENCE = "low_confidence"
    NESTED = "nested"
    TOO_SMALL = "too_small"
    RIVAL_FITS_BETTER = "rival_fits_better"
    RIVAL_FITS_AS_WELL = "rival_fits_as_well"
    ONLY_POINTED_AT = "only_pointed_at"
    WRONG_MASK = "wrong_mask"
    # The rest come from the map.
    OBJECT_IN_DOUBT = "object_in_doubt"
    OBJECT_RULED_OUT = "object_ruled_out"
    SAME_OBJECT = "same_object"
    PARTLY_SEEN = "partly_seen"
    NOT_BOXED = "not_boxed"


_WORDING = {
    DoubtKind.ON_IGNORE_MASK: "on the ignore mask",
    DoubtKind.LIKE_OWN_BODY: "may be the robot's own body, which ignore_mask can hide",
    DoubtKind.CUT_BY_TILE: "cut by the edge of a tile",
    DoubtKind.LOW_CONFIDENCE: "low confidence",
    DoubtKind.NESTED: "may be part of another box, or a group",
    DoubtKind.TOO_SMALL: "too small to check",
    DoubtKind.RIVAL_FITS_BETTER: "fits {rival} better",
    DoubtKind.RIVAL_FITS_AS_WELL: "fits {rival} nearly as well",
    DoubtKind.ONLY_POINTED_AT: "only pointed at, and the verifier does not confirm it",
    DoubtKind.WRONG_MASK: "its mask is of something else, or of a part",
    DoubtKind.OBJECT_IN_DOUBT: "its other views leave it in doubt",
    DoubtKind.OBJECT_RULED_OUT: "its other views, or a reviewer, rule it out",
    DoubtKind.SAME_OBJECT: "a second box on one object",
    DoubtKind.PARTLY_SEEN: "the box shows too little of it",
    DoubtKind.NOT_BOXED: "the map has it in view, and the detector gave no box",
}


@dataclass(frozen=True)
class Doubt:
    kind: DoubtKind
    rival: str | None = None  # the other name that fits

    def __str__(self) -> str:
        return _WORDING[self.kind].format(rival=self.rival)
