"""The template environment that every report is rendered with."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

_SHARED = "groundqa.reports"


def render(template: str, package: str = _SHARED, /, **context: Any) -> str:
    """Render one of a package's templates, which may extend the shared ones."""
    return _environment(package).get_template(template).render(context)


@cache
def _environment(package: str) -> Environment:
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(_SHARED)]),
        autoescape=True,  # questions, names and model replies must stay text on every page
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
