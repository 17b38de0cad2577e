"""The ways things go wrong. Each message is one line that names the cause and the fix."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic import ValidationError

MAX_FINDINGS, MAX_KEY_CHARS = 10, 120

# What to do about each type of Pydantic's findings. The blanks are the finding's context.
_ADVICE = {
    "missing": "this is needed",
    "extra_forbidden": "unknown key; remove it or check its spelling",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "give a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "give a number"),
    "finite_number": "give a finite number",
    **dict.fromkeys(("bool_type", "bool_parsing"), "give true or false"),
    **dict.fromkeys(("dict_type", "model_type"), "give keys and values"),
    **dict.fromkeys(("list_type", "tuple_type"), "give a list"),
    **dict.fromkeys(("literal_error", "enum"), "give {expected}"),
    "string_type": "give text",
    "greater_than": "give more than {gt}",
    "greater_than_equal": "give {ge} or more",
    "less_than": "give less than {lt}",
    "less_than_equal": "give {le} or less",
    "too_short": "give at least {min_length}",
    "too_long": "give at most {max_length}",
    "string_too_short": "give {min_length} or more characters",
    "string_too_long": "give at most {max_length} characters",
}


class GroundQAError(Exception):
    """A failure that is reported to the user as its message, with no traceback.

    Programs go by `code`, which says what kind of failure it is, and by `field`, the key of the
    request that must change.
    """

    code = "failed"

    def __init__(self, message: str, *, code: str | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.code, self.field = code or self.code, field


class InputError(GroundQAError):
    """The user must change something: exit code 2 on the command line, 422 over HTTP."""

    code = "invalid_input"


class PlanOutdated(InputError):
    """Work was planned under an earlier release's rules, so no process of this one can do it."""

    code = "plan_outdated"


class FrameError(GroundQAError):
    """One frame cannot be made. It is recorded as failed and the other frames go on."""

    code = "bad_frame"


class Outage(GroundQAError):
    """Something we depend on is down or busy. The work is tried again, never marked as bad."""

    code = "unavailable"

    def __init__(self, message: str, *, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class ModelMismatch(GroundQAError):
    """This process or its perception server runs other models than the run was started with."""

    code = "model_mismatch"


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Say that a refusal in the block is about this key of the request, unless it names another."""
    try:
        yield
    except InputError as refusal:
        refusal.field = refusal.field or field
        raise


@contextmanager
def refusing_invalid(source: object = None) -> Iterator[None]:
    """Raise Pydantic's findings in the block as an `InputError`, led by the input's source."""
    try:
        yield
    except ValidationError as error:
        lead = "" if source is None else f"{source}: "
        raise InputError(lead + describe_invalid(error)) from None


def describe_invalid(error: ValidationError) -> str:
    """Pydantic's findings on one line, each led by the key it is about."""
    return describe_findings(error.errors(include_url=False))


def describe_findings(findings: Sequence[Mapping[str, Any]]) -> str:
    shown = first_findings(findings)
    lines = [f"{one.field}: {one.message}" if one.field else one.message for one in shown]
    if len(findings) > len(lines):
        lines.append(f"and {len(findings) - len(lines):,} more")
    return "; ".join(lines)


class Finding(NamedTuple):
    field: str
    code: str
    message: str


def first_findings(
    findings: Sequence[Mapping[str, Any]], most: int = MAX_FINDINGS
) -> list[Finding]:
    """As many of Pydantic's findings as anyone would read."""
    return [
        Finding(".".join(map(str, one["loc"]))[:MAX_KEY_CHARS], one["type"], _message_of(one))
        for one in findings[:most]
    ]


def _message_of(finding: Mapping[str, Any]) -> str:
    if advice := _ADVICE.get(finding["type"]):
        return advice.format_map(finding.get("ctx", {}))
    return str(finding["msg"]).removeprefix("Value error, ")
