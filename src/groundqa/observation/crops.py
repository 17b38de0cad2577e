"""The namer's view of a frame's boxes: one request, and then each name's lead over its rivals."""

from collections.abc import Sequence

from groundqa.geometry.boxes import Box
from groundqa.observation import vocabulary
from groundqa.perception.protocol import Perception

_MARGIN = 0.1
_SAME_CROP_IOU = 0.85
_FAVOURITES_KEPT = 5


class NamedCrops:
    """Leads are differences between the namer's logits: a lead of 1 means 2.7 times as likely."""

    def __init__(self, logits: dict[Box, dict[str, float]], names: Sequence[str]) -> None:
        self._logits, self._names = logits, names

    @classmethod
    def score(
        cls,
        jpeg: bytes,
        perception: Perception,
        image: Box,
        boxes: Sequence[Box],
        names: Sequence[str],
    ) -> "NamedCrops":
        """Ask the namer how well these names and all their rivals fit each box."""
        # Several names claim one object with nearly the same box, and the cost is in the crop.
        distinct: list[Box] = []
        for box in boxes:
            if all(box.iou(other) < _SAME_CROP_IOU for other in distinct):
                distinct.append(box)
        variants = (text for name in names for text in vocabulary.qualifier_rivals(name))
        texts = list(dict.fromkeys([*names, *vocabulary.THINGS, *variants]))
        crops = [crop_around(box, image) for box in distinct]
        rows = perception.score_names(jpeg, crops, texts).tolist() if crops else []
        logits = (dict(zip(texts, row, strict=True)) for row in rows)
        return cls(dict(zip(distinct, logits, strict=True)), names)

    def logits(self, box: Box) -> dict[str, float]:
        """Each text's logit, or nothing if the namer saw no crop of this box."""
        alike = (row for known, row in self._logits.items() if known.iou(box) >= _SAME_CROP_IOU)
        return next(alike, {})

    def main_logits(self, box: Box) -> dict[str, float]:
        """The logits that are worth storing: the names', and the highest few."""
        logits = self.logits(box)
        favourites = sorted(logits, key=lambda text: -logits[text])[:_FAVOURITES_KEPT]
        return {text: logits[text] for text in (*favourites, *self._names) if logits}

    def rival_leads(self, name: str, box: Box) -> dict[str, float]:
        """How much better than the name each of its rivals fits the box, the best first."""
        logits = self.logits(box)
        own = max(logits[word] for word in vocabulary.words_for(name))
        rivals = sorted(vocabulary.rivals(name, self._names), key=lambda rival: -logits[rival])
        # A listed name that may be a synonym has to win outright, or the two would cancel.
        return {
            rival: logits[rival] - own
            for rival in rivals
            if logits[rival] > own or vocabulary.everyday_noun(rival)
        }


def crop_around(box: Box, image: Box) -> Box:
    x, y = _MARGIN * box.width, _MARGIN * box.height
    return Box(box.x_min - x, box.y_min - y, box.x_max + x, box.y_max + y).intersection(image)
