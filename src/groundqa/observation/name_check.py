"""Checking a box's name. A detector that is asked for a television will box a microwave.

So a second model, the namer, weighs the name against everyday things. A box is sure where both
models give it the name, ruled out where both prefer one other name, and doubtful otherwise.
Leads are differences between the namer's logits: a lead of 1 means 2.7 times as likely.
"""

from collections.abc import Sequence

from groundqa.geometry.boxes import Box
from groundqa.observation import vocabulary
from groundqa.observation.detection import BoxFinder
from groundqa.observation.gates import VERIFIER_SAYS_NO
from groundqa.observation.sightings import Instance
from groundqa.perception.protocol import Perception

_SMALLEST_CROP_PX = 50  # the namer fails on most boxes with less area than this square
_CROP_MARGIN = 0.1
_SAME_CROP_IOU = 0.85
_RUNNERS_UP = 3
_SURE_LEAD = 0.5
_SURE_LEAD_AT_EDGE = 1.5  # part of a sofa makes a good chair
_QUALIFIER_SLACK = 1.0  # a clock is still "a clock" on a wall
_CLEAR_LEAD = 2.0
_HOPELESS_LEAD = 5.0
_CLEARLY_BETTER = 1.3  # a ratio of the detector's scores
_NO_CLAIM = 1 / 3  # likewise
_MAX_STRAYS = 2


class NameChecker:
    def __init__(
        self, jpeg: bytes, perception: Perception, finder: BoxFinder, asked: Sequence[str]
    ) -> None:
        self._jpeg, self._perception, self._finder, self._asked = jpeg, perception, finder, asked
        self._logits_of: dict[Box, dict[str, float]] = {}

    def checked(self, instances: list[Instance]) -> list[Instance]:
        """One name's boxes, judged. A weak one costs a model call only if it blocks a label."""
        finder = self._finder
        standing = [instance for instance in instances if not instance.ruled_out]
        has_company = False
        for instance in standing:
            if not finder.is_weak(instance):
                self._check(instance, has_company=has_company)
                has_company |= instance.is_sure
        if not any(instance.is_sure for instance in instances):
            instances = [instance for instance in instances if not finder.is_faint(instance)]
        standing = [instance for instance in instances if not instance.ruled_out]
        weak = list(filter(finder.is_weak, standing))
        # A detector leaves a weak box or two on anything, which would rule out every "no".
        are_strays = len(weak) == len(standing) <= _MAX_STRAYS
        if are_strays or any(instance.is_sure for instance in instances):
            for instance in weak:
                self._check(instance)
        return instances

    def check_pointed(self, instance: Instance) -> None:
        """A model that is asked to point nearly always does, so both other models must agree."""
        self._check(instance)
        if instance.is_sure and not self._verifier_agrees(instance):
            instance.doubt = "only pointed at, and the verifier does not confirm it"

    def passing_for(self, name: str, instances: Sequence[Instance]) -> Instance | None:
        """One of these objects that the name fits almost as well as any other name does."""
        for instance in instances:
            if not _is_small(instance.box_xyxy) and not self._finder.is_weak(instance):
                leads = self._rival_leads(name, instance.box_xyxy)
                if max(leads.values()) < _CLEAR_LEAD:
                    return instance
        return None

    def _check(self, instance: Instance, *, has_company: bool = False) -> None:
        """`has_company` says that another box of this name is sure, as in a row of cars."""
        name, finder = instance.name, self._finder
        is_likely = finder.is_strong(instance) or (has_company and instance.confidence is not None)
        if _is_small(instance.box_xyxy) and is_likely:
            others = (other for other in self._asked if vocabulary.differ(name, other))
            self._check_scores(instance, [*vocabulary.siblings(name), *others])
        elif not (_is_small(instance.box_xyxy) and finder.is_weak(instance)):
            self._check_noun(instance)
            if vocabulary.is_qualified(name) and not instance.ruled_out:
                self._check_qualifier(instance)
            # The namer may confirm a small box, but its "no" is worth little.
            instance.ruled_out &= not _is_small(instance.box_xyxy)

    def _check_noun(self, instance: Instance) -> None:
        name, box = instance.name, instance.box_xyxy
        leads = self._rival_leads(name, box)
        ranked = sorted(leads, key=lambda rival: -leads[rival])
        needed = _SURE_LEAD_AT_EDGE if self._finder.is_at_edge(box) else _SURE_LEAD
        # The namer also names what else is in the crop, such as a rider's bicycle.
        close = [one for one in ranked[:_RUNNERS_UP] if -needed < leads[one] < _CLEAR_LEAD]
        if instance.is_sure:
            self._finder.detect(close)
            for rival in close:
                if neighbour := self._finder.neighbour(rival, box):
                    ranked.remove(rival)
                    instance.neighbours.append(neighbour)
        runners_up = ranked[:_RUNNERS_UP]
        best, lead = runners_up[0], leads[runners_up[0]]
        instance.suits_namer = lead < _CLEAR_LEAD
        if -lead >= needed:
            self._check_scores(
                instance, [one for one in runners_up if vocabulary.differ(name, one)]
            )
        elif not self._survives(instance, runners_up, lead):
            beaten_by = [one for one in runners_up if leads[one] >= _CLEAR_LEAD]
            agreed = self._outscoring(
                instance, [r for r in beaten_by if vocabulary.differ(name, r)]
            )
            if instance.is_sure or lead > 0:
                instance.doubt = (
                    f"fits {agreed or best} {'better' if lead > 0 else 'nearly as well'}"
                )
            has_no_backing = instance.confidence is None or self._finder.is_weak(instance)
            # A fern may lose to "potted plant" by any lead, and still be a fern.
            may_be_both = not (vocabulary.differ(name, best) or self._finder.is_faint(instance))
            is_hopeless = has_no_backing and lead >= _HOPELESS_LEAD and not may_be_both
            instance.ruled_out = bool(agreed) or is_hopeless

    def _survives(self, instance: Instance, runners_up: Sequence[str], lead: float) -> bool:
        """Whether a box stays sure though the namer does not clearly put its name first."""
        finder, box = self._finder, instance.box_xyxy
        if not instance.is_sure:
            return False
        if not vocabulary.differ(instance.name, runners_up[0]):
            # The two names may mean the same, for all that the vocabulary knows.
            return lead < _HOPELESS_LEAD and self._verifier_agrees(instance)
        if lead >= _CLEAR_LEAD or finder.is_at_edge(box) or not finder.is_strong(instance):
            return False
        # A near thing for the namer is settled by a detector that is in no doubt at all.
        finder.detect(runners_up)
        rival_score = max(finder.score_of(rival, box) for rival in runners_up)
        return rival_score <= _NO_CLAIM * (instance.confidence or 0)

    def _outscoring(self, instance: Instance, rivals: Sequence[str]) -> str | None:
        """The first of these names that the detector scores higher on the same box."""
        box, confidence = instance.box_xyxy, instance.confidence
        if confidence is None:
            return None
        self._finder.detect(rivals)
        return next((one for one in rivals if self._finder.score_of(one, box) > confidence), None)

    def _check_scores(self, instance: Instance, rivals: Sequence[str]) -> None:
        """Doubt a box to which the detector itself clearly prefers to give another name."""
        if instance.confidence is None or not rivals:
            return
        self._finder.detect(rivals)
        score, rival = max((self._finder.score_of(one, instance.box_xyxy), one) for one in rivals)
        if score >= _CLEARLY_BETTER * instance.confidence:
            instance.doubt = f"fits {rival} better"

    def _check_qualifier(self, instance: Instance) -> None:
        """A "red box" must be more red than any other colour, and a "toy car" not just a car."""
        name = instance.name
        is_similar = vocabulary.in_other_colours(name)
        rivals = list(is_similar) or [str(vocabulary.everyday_noun(name))]
        own, *theirs = self._logits(instance.box_xyxy, [name, *rivals])
        logit, rival = max(zip(theirs, rivals, strict=True))
        if logit - own > (0 if is_similar else _QUALIFIER_SLACK):
            instance.doubt = f"fits {rival} better"
            instance.ruled_out = not is_similar.get(rival, True) and logit - own >= _CLEAR_LEAD

    def _rival_leads(self, name: str, box: Box) -> dict[str, float]:
        """How much better than the name each of its rivals fits the box."""
        words, rivals = vocabulary.words_for(name), vocabulary.rivals(name, self._asked)
        logits = self._logits(box, [*words, *rivals])
        own = max(logits[: len(words)])
        leads = {one: logit - own for one, logit in zip(rivals, logits[len(words) :], strict=True)}
        # A listed name that may be a synonym has to win outright, or the two would cancel.
        return {
            one: lead for one, lead in leads.items() if lead > 0 or vocabulary.everyday_noun(one)
        }

    def _logits(self, box: Box, texts: Sequence[str]) -> list[float]:
        # Several names claim one object with nearly the same box, and the cost is in the crop.
        box = next((known for known in self._logits_of if known.iou(box) >= _SAME_CROP_IOU), box)
        logits = self._logits_of.setdefault(box, {})
        if not logits.keys() >= set(texts):
            wanted = list(dict.fromkeys([*texts, *vocabulary.THINGS, *self._asked]))
            [row] = self._perception.score_names(self._jpeg, [self._crop(box)], wanted)
            logits.update(zip(wanted, row, strict=True))
        return [logits[text] for text in texts]

    def _verifier_agrees(self, instance: Instance) -> bool:
        question = f"Is this {vocabulary.with_article(instance.name)}?"
        [yes] = self._perception.verify(self._jpeg, [question], self._crop(instance.box_xyxy))
        return yes >= 1 - VERIFIER_SAYS_NO

    def _crop(self, box: Box) -> Box:
        x, y = _CROP_MARGIN * box.width, _CROP_MARGIN * box.height
        wider = Box(box.x_min - x, box.y_min - y, box.x_max + x, box.y_max + y)
        return wider.intersection(self._finder.image)


def _is_small(box: Box) -> bool:
    return box.area < _SMALLEST_CROP_PX**2
