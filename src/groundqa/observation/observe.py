"""Observing a frame in five rounds, each of which is at most one request to the models.

1. Detect the names.
2. Name the boxes.
3. Detect the rival names that the namer brought up, and the loose things.
4. Segment.
5. Verify absences, and the names that only the verifier can settle.

Where a box is missing or gives no mask, pointing and segmenting the points take two more.
"""

from collections.abc import Iterable
from dataclasses import asdict

from groundqa.observation import vocabulary
from groundqa.observation.candidates import Candidate
from groundqa.observation.crops import NamedCrops, crop_around
from groundqa.observation.detection import Detections
from groundqa.observation.doubts import Doubt, DoubtKind
from groundqa.observation.gates import VERIFIER_SAYS_NO, Gates
from groundqa.observation.name_check import NameChecker, boxes_for_namer
from groundqa.observation.range_grid import RangeGrid
from groundqa.observation.ranging import RangeFinder
from groundqa.observation.segmentation import Outliner, has_wrong_mask
from groundqa.observation.sightings import Absence, Observation
from groundqa.perception.protocol import Check, Perception
from groundqa.seeding import shuffled
from groundqa.sources.frame import CalibratedFrame

_BEHIND_MASK = 0.75


def observe(
    frame: CalibratedFrame,
    jpeg: bytes,
    perception: Perception,
    gates: Gates,
    names: Iterable[str],
    *,
    absence_seed: str | None = None,
    for_map: bool = False,
    borrow_absences: bool = False,
) -> Observation:
    """Look for the names in the frame. With no names, no model is called.

    Most names of a fixed list are absent from any one frame, and the verifier is costly. So for a
    list, give `absence_seed`: it draws about as many absent names to verify as there are present
    ones. Without it, every name that has no box is pointed at and verified.

    With `for_map`, a frame that has a pose and points also keeps what the map needs. With
    `borrow_absences`, the absent names are only noted, for other frames to vouch for.
    """
    pose = None if frame.world_from_camera is None else frame.world_from_camera.tolist()
    fields: dict[str, object] = {"camera": asdict(frame.camera), "world_from_camera": pose}
    ranger = RangeFinder(frame.cloud, frame.camera, gates) if frame.cloud else None
    if for_map and pose and ranger:
        fields["range_grid"] = RangeGrid.of(ranger.points, frame.camera)
        fields |= {
            "image_ts": frame.image_ts,
            "up": None if frame.up is None else frame.up.tolist(),
        }
    if not (names := sorted(set(names))):
        return Observation.model_validate(fields)
    rounds = _Rounds(frame, jpeg, perception, gates, names)
    rounds.detect(point_at_missing=absence_seed is None)
    checker = rounds.check_names()
    rounds.segment(ranger, outline_all="range_grid" in fields)
    absences = rounds.verify(checker, absence_seed, borrow=borrow_absences)
    sightings = [one.as_sighting(number) for number, one in enumerate(rounds.candidates, 1)]
    pointed_at = rounds.outliner.pointed_at
    return Observation.model_validate(
        {
            **fields,
            "names": names,
            "sightings": sightings,
            "absences": absences,
            "pointed_at": pointed_at,
        }
    )


class _Rounds:
    def __init__(
        self,
        frame: CalibratedFrame,
        jpeg: bytes,
        perception: Perception,
        gates: Gates,
        names: list[str],
    ) -> None:
        self._frame, self._jpeg, self._perception = frame, jpeg, perception
        self._gates, self._names = gates, names
        self._detections = Detections(frame, jpeg, perception, gates)
        self.outliner = Outliner(frame, jpeg, perception, gates)
        self.candidates: list[Candidate] = []

    def detect(self, *, point_at_missing: bool) -> None:
        detections = self._detections
        detections.search(self._names)
        self.candidates = [one for name in self._names for one in detections.candidates(name)]
        if point_at_missing:
            boxed = {one.name for one in self.candidates if not detections.is_faint(one)}
            pointed = self.outliner.found_by_pointing([n for n in self._names if n not in boxed])
            self.candidates += [one for one in pointed if not detections.is_masked(one.box_xyxy)]

    def check_names(self) -> NameChecker:
        """The second and third rounds."""
        detections, names = self._detections, self._names
        by_name = [[one for one in self.candidates if one.name == name] for name in names]
        by_name = by_name if self._gates.check_names else []
        boxes = boxes_for_namer(by_name, detections)
        crops = NamedCrops.score(self._jpeg, self._perception, detections.image, boxes, names)
        checker = NameChecker(detections, crops, names)
        checked = (one for candidates in by_name for one in candidates if not one.ruled_out)
        rivals = [rival for one in checked for rival in checker.rivals_to_search(one)]
        detections.search([*rivals, *self._loose_things()])
        for candidates in by_name:
            checker.check(candidates)
        for one in self.candidates:
            one.logits = crops.main_logits(one.box_xyxy)
        self._drop_lone_faint_boxes()
        return checker

    def segment(self, ranger: RangeFinder | None, *, outline_all: bool) -> None:
        """Outline the names that have a sure box. No other gives a label, unless the map says."""
        detections, boxed, present = self._detections, self._boxed(), self._present()
        outlined = [one for one in boxed if outline_all or one.name in present]
        loose = (one for name in self._loose_things() for one in detections.candidates(name))
        others = [one for one in (*boxed, *loose) if not (one.ruled_out or detections.is_weak(one))]
        self.outliner.outline(outlined, others)
        if ranger:
            self._measure(ranger, [*outlined, *(one for one in self.candidates if one.is_pointed)])
        for one in outlined if self._gates.check_masks else ():
            if has_wrong_mask(one, boxed):
                one.doubt = one.doubt or Doubt(DoubtKind.WRONG_MASK)
                # Whatever was outlined is the object or hides it, so the object is not much nearer.
                if one.measurement:
                    one.at_least_m = _BEHIND_MASK * one.measurement.range_span_m.low
                one.measurement = None
            elif ranger and one.measurement and one.mask is not None and ranger.is_gap(one.mask):
                one.doubt, one.measurement = one.doubt or Doubt(DoubtKind.WRONG_MASK), None

    def verify(
        self, checker: NameChecker, absence_seed: str | None, *, borrow: bool
    ) -> dict[str, Absence]:
        """An empty detection shows only that the detector missed it, so a second model is asked."""
        absences, checks, image = {}, {}, self._detections.image
        for name in self._missing_names(absence_seed) if self._gates.verify_absence else ():
            if lookalike := checker.lookalike(name, self._boxed()):
                absences[name] = Absence(lookalike=lookalike.name)
            elif borrow:
                absences[name] = Absence(is_borrowed=True)
            else:
                question = f"Is there {vocabulary.with_article(name)} in the image?"
                checks[name] = Check(question, self._detections.tiles or [None], VERIFIER_SAYS_NO)
        unsettled = [one for one in self.candidates if one.is_sure and one.unless_verified]
        crop_checks = [
            Check(
                f"Is this {vocabulary.with_article(one.name)}?", [crop_around(one.box_xyxy, image)]
            )
            for one in unsettled
        ]
        asked = [*checks.values(), *crop_checks]
        replies = iter(self._perception.verify_in_regions(self._jpeg, asked) if asked else ())
        absences |= {name: Absence(yes_probabilities=tuple(next(replies))) for name in checks}
        for one, [yes] in zip(unsettled, replies, strict=True):
            if one.unless_verified and yes < 1 - VERIFIER_SAYS_NO:
                one.uphold(one.unless_verified)
        absent = {name for name, absence in absences.items() if absence.is_verified}
        self.candidates = [c for c in self.candidates if not (c.is_pointed and c.name in absent)]
        return absences

    def _measure(self, ranger: RangeFinder, candidates: list[Candidate]) -> None:
        for one in candidates:
            if one.mask is not None:
                one.measurement = ranger.measure(one.mask)
            if one.measurement is None and self._gates.doubt_vetoes:
                one.at_least_m = ranger.lower_bound_m(one.box_xyxy, one.mask)

    def _missing_names(self, seed: str | None) -> list[str]:
        boxed = {one.name for one in self._boxed()}
        missing = [name for name in self._names if name not in boxed]
        if seed is None:
            return missing
        return sorted(shuffled(missing, seed)[: max(len(self._present()), 1)])

    def _loose_things(self) -> list[str]:
        """The unasked things that may have been put down on a sure object."""
        # A detector without scores boxes whatever it is asked for.
        if not any(one.is_sure and one.confidence is not None for one in self.candidates):
            return []
        return [name for name in vocabulary.LOOSE_THINGS if name not in self._names]

    def _drop_lone_faint_boxes(self) -> None:
        """A faint box counts only as a second instance beside a sure one."""
        present, is_faint = self._present(), self._detections.is_faint
        self.candidates = [c for c in self.candidates if c.name in present or not is_faint(c)]

    def _boxed(self) -> list[Candidate]:
        return [one for one in self.candidates if not (one.ruled_out or one.is_pointed)]

    def _present(self) -> set[str]:
        return {one.name for one in self._boxed() if one.is_sure}
