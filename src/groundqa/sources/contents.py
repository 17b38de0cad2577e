"""What a recording holds, as `inspect` lists it."""

from dataclasses import dataclass, field

from groundqa.errors import InputError


@dataclass(frozen=True)
class StreamSummary:
    kind: str
    message_type: str
    message_count: int
    is_used: bool = True
    first_message: str = ""


@dataclass
class RecordingSummary:
    recording: str
    format: str
    frame_count: int = 0
    duration_s: float = 0.0
    streams: dict[str, StreamSummary] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # the spec keys that this format takes


class Incomplete(InputError):
    """The recording can be read, but lacks something that every frame needs."""

    def __init__(self, summary: RecordingSummary) -> None:
        super().__init__(summary.problems[0])
        self.summary = summary
