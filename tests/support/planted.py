"""Recordings with a fault planted in them."""

from groundqa.sources.checks.sample import Recording
from groundqa.sources.checks.verdict import check_recording
from groundqa.sources.options import SourceOptions


def verdict_of(frames):
    """Of frames that are in memory, and have no poses."""
    reading = (lambda index, _: frames[index]), (lambda *_: None), None
    return check_recording(Recording(len(frames), SourceOptions(), *reading))
