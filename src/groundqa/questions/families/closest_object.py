"""Which of a few objects is closest, by its closest point and by its median range alike."""

import numpy as np

from groundqa.questions import marks
from groundqa.questions.checks import the_solid, whole
from groundqa.questions.family import Context, GroupFamily, Label, Rejection

_MIN_LEAD_M, _MIN_LEAD = 0.3, 0.1


class ClosestObject(GroupFamily):
    name = "closest_object"
    ability = "distance"
    template = "Which is closest to the camera: {list}?"
    other_wordings = ("Which object is closest to the camera",)
    needs = "cloud"
    revision = 2
    reasons = {"ranges_too_close": "No object leads clearly by both closest point and median."}

    def answer(self, context: Context) -> Label:
        solids = {name: the_solid(context, name) for name in self.objects}
        closest = {name: solid.closest() for name, solid in solids.items()}
        median_m = {
            name: float(np.median(np.linalg.norm(solid.measured_xyz, axis=1)))
            for name, solid in solids.items()
        }
        winner, *others = ranked = sorted(solids, key=lambda name: closest[name].span.high)
        explanation = ", ".join(
            f"the {name} starts at {closest[name].span.high:.2f} m (median {median_m[name]:.2f})"
            for name in ranked
        )
        for other in others:
            other_m = closest[other].span.low
            pairs_m = (closest[winner].span.high, other_m), (median_m[winner], median_m[other])
            if any(far - near < max(_MIN_LEAD_M, _MIN_LEAD * far) for near, far in pairs_m):
                raise Rejection("ranges_too_close", explanation)
            # An unseen part only helps the winner. Another's is at most as large as what is seen.
            if other_m - solids[other].size_m < closest[winner].span.high:
                whole(closest[other], f"the {other}'s closest point")
        camera = context.scene.frame.camera
        spots = [marks.spot(camera, c.at_xyz, f"{c.span.high:.2f} m") for c in closest.values()]
        return Label(winner, explanation, spots)
