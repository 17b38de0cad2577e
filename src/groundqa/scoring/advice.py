"""What a reader must know before trusting an evaluation's scores, and what to do about it.

The text names no flag, since reports are also read by people who use only the dashboard.
"""

from typing import NamedTuple

from groundqa.scoring.figures import skill_caveat
from groundqa.scoring.point_misfit import PointMisfit
from groundqa.scoring.summary import Summary


class Advice(NamedTuple):
    text: str
    flags: str = ""  # how the command follows it

    @property
    def with_flags(self) -> str:
        return f"{self.text.removesuffix('.')} ({self.flags})." if self.flags else self.text


def misfit_advice(misfit: PointMisfit) -> Advice:
    limit = f" --max-pixels {misfit.max_pixels}" if misfit.max_pixels else ""
    return Advice(misfit.text, f"--points {misfit.points}{limit}")


def warnings_of(summary: Summary) -> list[Advice]:
    warnings = [Advice(caveat)] if (caveat := skill_caveat(summary)) else []
    if summary.incomplete:
        text = (
            f"This evaluation is incomplete, and is not ranked: {summary.errored} of its "
            f"{summary.total} cases errored and {summary.missing} are missing."
        )
        warnings.append(Advice(text))
    if summary.too_many_images:
        images = "one image" if summary.max_images == 1 else f"{summary.max_images} images"
        text = (
            f"The model takes at most {images} in a request, so {summary.too_many_images} cases "
            f"with more are left out, and it is scored on the other {summary.total}. To score "
            "them all, raise the endpoint's limit and evaluate again, reusing its replies."
        )
        warnings.append(Advice(text, "--reuse"))
    if summary.truncated:
        text = (
            f"{summary.truncated} replies were truncated at {summary.setup.max_tokens} tokens. "
            "Evaluate again with more tokens for a reply."
        )
        warnings.append(Advice(text, "--max-tokens"))
    if summary.point_misfit:
        text = "This evaluation is not ranked until its points are read as the model means them."
        warnings.append(Advice(text, misfit_advice(summary.point_misfit).flags))
    if len(summary.model_versions) > 1:
        text = (
            "The replies come from several versions of the model "
            f"({', '.join(summary.model_versions[:5])}). To score one, ask every case again."
        )
        warnings.append(Advice(text, "--fresh"))
    return warnings
