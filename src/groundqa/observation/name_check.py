"""Checking a box's name. A detector that is asked for a television will box a microwave.

So a second model, the namer, weighs the name against everyday things. A box is sure where both
models give it the name, ruled out where both prefer one other name, and doubtful otherwise.
The rules here call no model: they say what they will need, and judge once it has been fetched.
"""

from collections.abc import Iterable, Sequence

from groundqa.geometry.boxes import Box
from groundqa.observation import vocabulary
from groundqa.observation.candidates import Candidate, Objection
from groundqa.observation.crops import NamedCrops
from groundqa.observation.detection import Detections
from groundqa.observation.doubts import Doubt, DoubtKind

_SMALLEST_CROP_PX = 50  # the namer fails on most boxes with less area than this square
_RUNNERS_UP = 3
_SURE_LEAD = 0.5
_SURE_LEAD_AT_EDGE = 1.5  # part of a sofa makes a good chair
_QUALIFIER_SLACK = 1.0  # a clock is still "a clock" on a wall
_CLEAR_LEAD = 2.0
_HOPELESS_LEAD = 5.0
_CLEARLY_BETTER = 1.3  # a ratio of the detector's scores
_NO_CLAIM = 1 / 3  # likewise
_MAX_STRAYS = 2


def boxes_for_namer(by_name: Iterable[Sequence[Candidate]], detections: Detections) -> list[Box]:
    """The boxes whose crops can decide something. A weak one matters only if it blocks a label."""
    confident, weak = [], []
    for candidates in by_name:
        standing = [one for one in candidates if not one.ruled_out]
        believed = [one for one in standing if not detections.is_weak(one)]
        # Beside a strong box of its name, the detector alone decides a small one.
        has_strong = any(one.is_sure and detections.is_strong(one) for one in believed)
        confident += [
            one
            for one in believed
            if not (_is_small(one.box_xyxy) and (has_strong or detections.is_strong(one)))
        ]
        if not any(one.is_sure for one in believed):
            standing = _strays(
                [one for one in standing if not detections.is_faint(one)], detections
            )
        weak += [one for one in standing if detections.is_weak(one) and not _is_small(one.box_xyxy)]
    return [one.box_xyxy for one in (*confident, *weak)]


class NameChecker:
    def __init__(self, detections: Detections, crops: NamedCrops, names: Sequence[str]) -> None:
        self._detections, self._crops, self._names = detections, crops, names

    def rivals_to_search(self, candidate: Candidate) -> list[str]:
        """The other names whose boxes and scores `check` may compare with this candidate's."""
        name, box, has_score = candidate.name, candidate.box_xyxy, candidate.confidence is not None
        rivals: list[str] = []
        if has_score and _is_small(box) and not self._detections.is_weak(candidate):
            rivals += vocabulary.siblings(name)
        if self._crops.logits(box):
            leads = self._crops.rival_leads(name, box)
            close = self._close_rivals(candidate, leads)
            rivals += list(leads)[: _RUNNERS_UP + len(close)] if has_score else close
        return rivals

    def check(self, candidates: Sequence[Candidate]) -> None:
        """Give each of one name's candidates its doubt, if it has one."""
        detections, has_sure_namesake = self._detections, False
        for one in candidates:
            if not (one.ruled_out or detections.is_weak(one)):
                self._check_believed(one, has_sure_namesake)
                has_sure_namesake |= one.is_sure and not one.unless_verified
        standing = [one for one in candidates if not one.ruled_out]
        if not any(one.is_sure for one in standing):
            standing = _strays(
                [one for one in standing if not detections.is_faint(one)], detections
            )
        for one in filter(detections.is_weak, standing):
            if not _is_small(one.box_xyxy) and self._crops.logits(one.box_xyxy):
                self._check_crop(one)

    def lookalike(self, name: str, candidates: Iterable[Candidate]) -> Candidate | None:
        """Return an object in view that the name fits almost as well as any other name does."""
        for one in candidates:
            if not _is_small(one.box_xyxy) and not self._detections.is_weak(one):
                leads = self._crops.rival_leads(name, one.box_xyxy)
                if max(leads.values()) < _CLEAR_LEAD:
                    return one
        return None

    def _check_believed(self, candidate: Candidate, has_sure_namesake: bool) -> None:
        name, box = candidate.name, candidate.box_xyxy
        is_in_a_row = has_sure_namesake and candidate.confidence is not None
        if _is_small(box) and (self._detections.is_strong(candidate) or is_in_a_row):
            others = (other for other in self._names if vocabulary.differ(name, other))
            self._check_scores(candidate, [*vocabulary.siblings(name), *others])
        elif self._crops.logits(box):
            self._check_crop(candidate)
            # The namer may confirm a small box, but its "no" is worth little.
            candidate.ruled_out &= not _is_small(box)
        else:
            candidate.doubt = candidate.doubt or Doubt(DoubtKind.TOO_SMALL)
        if candidate.is_pointed:  # a model that is asked to point nearly always does
            candidate.unless_verified = Objection(Doubt(DoubtKind.ONLY_POINTED_AT))

    def _check_crop(self, candidate: Candidate) -> None:
        self._check_noun(candidate)
        if vocabulary.is_qualified(candidate.name) and not candidate.ruled_out:
            self._check_qualifier(candidate)

    def _check_noun(self, candidate: Candidate) -> None:
        name, box = candidate.name, candidate.box_xyxy
        leads = self._crops.rival_leads(name, box)
        # The namer also names what else is in the crop, such as a rider's bicycle.
        for rival in self._close_rivals(candidate, leads):
            if neighbour := self._detections.neighbour(rival, box):
                del leads[rival]
                candidate.neighbours.append(neighbour)
        leads = dict(list(leads.items())[:_RUNNERS_UP])
        best, lead = next(iter(leads.items()))
        candidate.suits_namer = lead < _CLEAR_LEAD
        if -lead >= self._lead_needed(box):
            self._check_scores(candidate, [one for one in leads if vocabulary.differ(name, one)])
        elif candidate.is_sure and not vocabulary.differ(name, best) and lead < _HOPELESS_LEAD:
            # The two names may mean the same, for all that the vocabulary knows.
            candidate.unless_verified = self._objection(candidate, leads)
        elif not self._detector_settles_tie(candidate, leads) and (candidate.is_sure or lead > 0):
            candidate.uphold(self._objection(candidate, leads))

    def _lead_needed(self, box: Box) -> float:
        return _SURE_LEAD_AT_EDGE if self._detections.is_at_edge(box) else _SURE_LEAD

    def _close_rivals(self, candidate: Candidate, leads: dict[str, float]) -> list[str]:
        """The names that keep a box from being sure without clearly beating its own."""
        needed = self._lead_needed(candidate.box_xyxy)
        runners_up = list(leads)[:_RUNNERS_UP] if candidate.is_sure else []
        return [rival for rival in runners_up if -needed < leads[rival] < _CLEAR_LEAD]

    def _detector_settles_tie(self, candidate: Candidate, leads: dict[str, float]) -> bool:
        """Whether the namer is undecided, and the detector is confident and sees no rival there."""
        detections, box = self._detections, candidate.box_xyxy
        return (
            candidate.is_sure
            and max(leads.values()) < _CLEAR_LEAD
            and detections.is_strong(candidate)
            and not detections.is_at_edge(box)
            and max(detections.score_of(rival, box) for rival in leads)
            <= _NO_CLAIM * (candidate.confidence or 0)
        )

    def _objection(self, candidate: Candidate, leads: dict[str, float]) -> Objection:
        """What follows for a box whose name the namer does not clearly put first."""
        name, confidence, detections = candidate.name, candidate.confidence, self._detections
        best, lead = next(iter(leads.items()))
        winners = (
            one for one in leads if leads[one] >= _CLEAR_LEAD and vocabulary.differ(name, one)
        )
        for rival in winners:
            if (
                confidence is not None
                and detections.score_of(rival, candidate.box_xyxy) > confidence
            ):
                return Objection(Doubt(DoubtKind.RIVAL_FITS_BETTER, rival), rules_out=True)
        has_no_backing = confidence is None or detections.is_weak(candidate)
        # A fern may lose to "potted plant" by any lead, and still be a fern.
        may_be_both = not (vocabulary.differ(name, best) or detections.is_faint(candidate))
        kind = DoubtKind.RIVAL_FITS_BETTER if lead > 0 else DoubtKind.RIVAL_FITS_AS_WELL
        is_hopeless = has_no_backing and lead >= _HOPELESS_LEAD and not may_be_both
        return Objection(Doubt(kind, best), rules_out=is_hopeless)

    def _check_scores(self, candidate: Candidate, rivals: Sequence[str]) -> None:
        """Doubt a box to which the detector itself clearly prefers to give another name."""
        if candidate.confidence is None or not rivals:
            return
        box = candidate.box_xyxy
        score, rival = max((self._detections.score_of(one, box), one) for one in rivals)
        if score >= _CLEARLY_BETTER * candidate.confidence:
            candidate.doubt = Doubt(DoubtKind.RIVAL_FITS_BETTER, rival)

    def _check_qualifier(self, candidate: Candidate) -> None:
        """A "red box" must be more red than any other colour, and a "toy car" not just a car."""
        name, logits = candidate.name, self._crops.logits(candidate.box_xyxy)
        is_similar = vocabulary.in_other_colours(name)
        lead, rival = max(
            (logits[rival] - logits[name], rival) for rival in vocabulary.qualifier_rivals(name)
        )
        if lead > (0 if is_similar else _QUALIFIER_SLACK):
            rules_out = not is_similar.get(rival, True) and lead >= _CLEAR_LEAD
            candidate.uphold(Objection(Doubt(DoubtKind.RIVAL_FITS_BETTER, rival), rules_out))


def _strays(standing: list[Candidate], detections: Detections) -> list[Candidate]:
    """A detector leaves a weak box or two on anything, which unchecked would block every "no"."""
    are_strays = len(standing) <= _MAX_STRAYS and all(map(detections.is_weak, standing))
    return standing if are_strays else []


def _is_small(box: Box) -> bool:
    return box.area < _SMALLEST_CROP_PX**2
