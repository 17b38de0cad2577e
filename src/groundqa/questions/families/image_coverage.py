"""How much of the image an object's mask covers, in buckets."""

from bisect import bisect_right
from collections.abc import Sequence

from groundqa.questions.checks import image_share, the_only
from groundqa.questions.family import Context, Label, ObjectFamily, Rejection
from groundqa.questions.wording import range_choices

# Most objects cover a small part of a picture, so even buckets would give one answer.
EDGES_PERCENT = (2, 5, 15, 40)


class ImageCoverage(ObjectFamily):
    name = "image_coverage"
    ability = "size"
    template = "How much of the image does the {name} cover?"
    other_wordings = ("Approximately what percentage of the image is occupied by ",)
    needs = "masks"
    reasons = {"coverage_crosses_edge": "The mask's area is too near the edge of a bucket."}

    def choices(self, context: Context) -> Sequence[str]:
        return range_choices(EDGES_PERCENT, "%")

    def answer(self, context: Context) -> Label:
        _, mask = the_only(context.scene, self.object_query)
        explanation = f"the {self.object_query}'s mask covers {mask.mean():.1%} of the image"
        low, high = (bisect_right(EDGES_PERCENT, 100 * share) for share in image_share(mask))
        if low != high:
            raise Rejection("coverage_crosses_edge", explanation)
        return Label(self.choices(context)[low], explanation)
