"""The oracle's read-only tools. It handles opaque ids, never masks or points."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from groundqa.observation.sightings import Sighting, Span
from groundqa.questions.agentic.measures import Measured, Measures
from groundqa.questions.authors.asking import object_schema
from groundqa.questions.checks import side_of, verified_absence
from groundqa.questions.family import Context, Rejection
from groundqa.questions.scene import is_same_object
from groundqa.questions.views.tours import Walk
from groundqa.spec import ObjectName

_TOOLS = {
    "detect_objects": ("query", "Find the instances of a short singular noun in the image."),
    "segment_object": ("detection_id", "Outline one detection, giving its mask id."),
    "ground_mask": ("mask_id", "Measure a mask's range and sideways position with LiDAR."),
}
_MEASURE_TOOL, _MAP_TOOL = "measure", "recall_objects"
_MAP_PURPOSE = (
    "List the objects of a short singular noun that the recording's map has in this image or in "
    "those just before it. They help to choose a measure, and cannot be cited."
)
_ARGUMENT: TypeAdapter[str] = TypeAdapter(ObjectName)


@dataclass(frozen=True)
class Citation:
    """What one evidence id stands for. With no instance, it is a verified absence."""

    query: str
    instance: Sighting | None
    measures: dict[str, Span]


class Toolbox:
    """The tools for one question. An id is valid only once a tool has returned it."""

    def __init__(self, context: Context, measures: Measures, objects: list[Sighting]) -> None:
        """`objects` holds the physical objects that the frame's questions have reached so far."""
        self.scene, self._context, self._measures = context.scene, context, measures
        self._objects = objects
        self.definitions = [
            _definition(name, description, **{argument: {"type": "string"}})
            for name, (argument, description) in _TOOLS.items()
        ]
        if measures:
            purpose = f"Measure the answer to one of these questions:\n{measures.described()}"
            self.definitions.append(_definition(_MEASURE_TOOL, purpose, quantity=measures.schema()))
        self._walk = context.schedule.walk if context.schedule else None
        if self._walk and self._walk.stops:
            self.definitions.append(_definition(_MAP_TOOL, _MAP_PURPOSE, query={"type": "string"}))
        self.measured: dict[str, Measured] = {}
        self.citations: dict[str, Citation] = {}
        self._handles: dict[str, Sighting] = {}

    def call(self, tool: str, arguments: str) -> dict[str, Any]:
        """A bad call comes back as a result, so that the oracle can put it right."""
        try:
            if tool == _MEASURE_TOOL and self._measures:
                return {"rejection_reason": None, **self._measure(arguments)}
            if tool == _MAP_TOOL and self._walk:
                query = _only_argument("query", arguments)
                return {"rejection_reason": None, "objects": self._recall(self._walk, query)}
            if tool not in _TOOLS:
                raise Rejection("unknown_tool", f"the tools are {', '.join(_TOOLS)}")
            run = {
                "detect_objects": self._detect,
                "segment_object": self._segment,
                "ground_mask": self._ground,
            }[tool]
            return {"rejection_reason": None, **run(_only_argument(_TOOLS[tool][0], arguments))}
        except Rejection as rejection:
            return {"rejection_reason": rejection.reason, "detail": str(rejection)}

    def _detect(self, query: str) -> dict[str, Any]:
        if seen := self.scene.seen(query):
            detections = [
                {
                    "detection_id": self._handle("detection", i),
                    "confidence": i.confidence and round(i.confidence, 3),
                }
                for i in seen
            ]
            objects = [self._box_evidence(instance) for instance in seen]
            return {"detections": detections, "objects": objects}
        verified_absence(self.scene, query)
        evidence_id = f"absence:{query}"
        self.citations[evidence_id] = Citation(query, None, {})
        return {"detections": [], "objects": [{"evidence_id": evidence_id, "absent": True}]}

    def _segment(self, detection_id: str) -> dict[str, Any]:
        instance = self._behind("detection", detection_id)
        if instance.mask is None:
            raise Rejection("no_segmentation_mask", "the segmenter gave no usable mask")
        return {"mask_ids": [self._handle("mask", instance)]}

    def _ground(self, mask_id: str) -> dict[str, Any]:
        instance = self._behind("mask", mask_id)
        if not (measured := instance.measurement):
            beyond = f"; it is beyond {instance.at_least_m:.1f} m" if instance.at_least_m else ""
            raise Rejection("insufficient_foreground_support", f"too few LiDAR points{beyond}")
        object_id = self._object_id(instance)
        evidence_id = f"grounding:{instance.id}"
        measures = {"range_m": measured.range_span_m, "camera_x_m": measured.camera_x_span_m}
        self.citations[evidence_id] = Citation(
            instance.name, instance, {**self._box_measures(instance), **measures}
        )
        facts = {
            "evidence_id": evidence_id,
            "id": object_id,
            "label": instance.name,
            "range_m": round(measured.range_m, 2),
            "camera_x_m": round(measured.camera_x_m, 2),
            "side": side_of(measured.column_px, self.scene.frame.camera.width),
            "point_count": measured.point_count,
        }
        return {"object_id": object_id, "objects": [facts]}

    def _measure(self, arguments: str) -> dict[str, Any]:
        measured = self._measures.take(arguments, self._context)
        evidence_id = f"measure:{len(self.measured) + 1}"
        self.measured[evidence_id] = measured
        label = measured.label
        return {"evidence_id": evidence_id, "answer": label.answer, "detail": label.explanation}

    def _recall(self, walk: Walk, query: str) -> list[dict[str, Any]]:
        index = self.scene.frame.index
        known = {one.id: one for tour in walk.tours_to(index) for one in tour.shown(query)}
        return [
            {
                "map_id": one.id,
                "state": one.state,
                "moves": one.moves,
                "is_in_this_image": walk.stops[index].shows(one),
            }
            for _, one in sorted(known.items())
        ]

    def _box_evidence(self, instance: Sighting) -> dict[str, Any]:
        evidence_id, measures = f"visual:{instance.id}", self._box_measures(instance)
        self.citations[evidence_id] = Citation(instance.name, instance, measures)
        return {
            "evidence_id": evidence_id,
            "detection_id": self._handle("detection", instance),
            "label": instance.name,
            "doubt": instance.doubt and str(instance.doubt),
            "bbox": [round(edge) for edge in instance.box_xyxy],
            "side": side_of(instance.box_xyxy.centre[0], self.scene.frame.camera.width),
            **{name: round(sum(span) / 2, 3) for name, span in measures.items()},
        }

    def _box_measures(self, instance: Sighting) -> dict[str, Span]:
        camera, margin = self.scene.frame.camera, self.scene.gates.side_margin
        x, y = instance.box_xyxy.centre
        area = instance.box_xyxy.area / (camera.width * camera.height)
        return {
            "image_x": Span(x / camera.width - margin, x / camera.width + margin),
            "image_y": Span(y / camera.height - margin, y / camera.height + margin),
            "image_area": Span(area * (1 - 4 * margin), area * (1 + 4 * margin)),
        }

    def _object_id(self, instance: Sighting) -> str:
        """One id per physical object in a frame, whichever name or question reached it."""
        for number, known in enumerate(self._objects, 1):
            if known is instance or is_same_object(known, instance):
                return f"object-{number}"
        self._objects.append(instance)
        return f"object-{len(self._objects)}"

    def _handle(self, kind: str, instance: Sighting) -> str:
        handle = f"{kind}:{instance.id}"
        self._handles[handle] = instance
        return handle

    def _behind(self, kind: str, handle: str) -> Sighting:
        if not handle.startswith(f"{kind}:") or handle not in self._handles:
            raise Rejection(f"unknown_{kind}_id", f"give a {kind} id that a tool returned")
        return self._handles[handle]


def _definition(name: str, description: str, **parameters: object) -> dict[str, Any]:
    function = {"name": name, "description": description, "parameters": object_schema(**parameters)}
    return {"type": "function", "function": function}


def _only_argument(name: str, arguments: str) -> str:
    try:
        given = json.loads(arguments)
        if isinstance(given, dict) and given.keys() == {name}:
            return _ARGUMENT.validate_python(given[name], strict=True)
    except (ValidationError, ValueError, RecursionError):
        pass
    raise Rejection("invalid_arguments", f'give one short string, as {{"{name}": "..."}}')
