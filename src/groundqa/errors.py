"""The ways things go wrong. Each message is one line that names the cause and the fix."""

from pydantic import ValidationError


class GroundQAError(Exception):
    """A failure that is reported to the user as its message, with no traceback."""


class InputError(GroundQAError):
    """The user must change something: exit code 2 on the command line, 422 over HTTP."""


class FrameError(GroundQAError):
    """One frame cannot be made. It is recorded as failed and the other frames go on."""


class Outage(GroundQAError):
    """Something we depend on is down or busy. The work is tried again, never marked as bad."""

    def __init__(self, message: str, *, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class ModelMismatch(GroundQAError):
    """This process or its perception server runs other models than the run was started with."""


def describe_invalid(error: ValidationError) -> str:
    """Pydantic's findings on one line, each led by the key it is about."""
    findings = []
    for finding in error.errors(include_url=False):
        key = ".".join(str(part) for part in finding["loc"])
        if finding["type"] == "extra_forbidden":
            message = "unknown key; remove it or check its spelling"
        else:
            message = finding["msg"].removeprefix("Value error, ")
        findings.append(f"{key}: {message}" if key else message)
    return "; ".join(findings)
