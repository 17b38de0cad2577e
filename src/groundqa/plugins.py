"""The types that another package needs to add a family or a model. See docs/extending.md."""

from groundqa.geometry.boxes import Box
from groundqa.perception.adapters import (
    Adapter,
    Detector,
    DetectorAdapter,
    Namer,
    Segmenter,
    Verifier,
)
from groundqa.perception.protocol import Detection
from groundqa.questions.family import Context, Family, Label, ObjectFamily, PairFamily, Rejection
from groundqa.questions.plan_view import PlanView

__all__ = [
    "Adapter",
    "Box",
    "Context",
    "Detection",
    "Detector",
    "DetectorAdapter",
    "Family",
    "Label",
    "Namer",
    "ObjectFamily",
    "PairFamily",
    "PlanView",
    "Rejection",
    "Segmenter",
    "Verifier",
]
