"""Which of a few objects has the largest mask."""

from groundqa.questions.checks import image_share, the_only
from groundqa.questions.family import Context, GroupFamily, Label, Rejection


class LargestInImage(GroupFamily):
    name = "largest_in_image"
    ability = "size"
    template = "Which covers the most of the image: {list}?"
    other_wordings = ("Which object occupies the largest visible area",)
    needs = "masks"
    revision = 1
    reasons = {"areas_too_close": "The largest mask does not lead the next by a fifth."}

    def answer(self, context: Context) -> Label:
        masks = {name: the_only(context.scene, name)[1] for name in self.objects}
        largest, second, *_ = ranked = sorted(masks, key=lambda name: -masks[name].sum())
        explanation = ", ".join(f"the {name} covers {masks[name].mean():.1%}" for name in ranked)
        if image_share(masks[largest]).low < image_share(masks[second]).high:
            raise Rejection("areas_too_close", explanation)
        return Label(largest, explanation)
