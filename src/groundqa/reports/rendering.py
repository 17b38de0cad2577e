"""The template environment that every report is rendered with."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

# Always escaping: questions, names and model replies must stay text on every page.
_ENVIRONMENT = Environment(
    loader=PackageLoader("groundqa.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **context: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(context)
