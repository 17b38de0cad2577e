"""The image author in constrained mode: its prompt, and the strict reading of its intents."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from groundqa.chat.client import ChatModel
from groundqa.dataset.records import AuthorAudit
from groundqa.questions.image_author import InvalidItem, ask_author
from groundqa.questions.intents import Family, Intent
from groundqa.questions.wording import number_text

_PROMPT = """\
You plan questions that test a robot's spatial understanding of this image. Do not answer them.
Reply with one JSON array of at most 12 objects, and nothing else. Each object has "kind" and \
"object_query", a short singular noun for a distinct, solid object, such as "chair".

The kinds, and when each is useful:
- "presence": the object is plainly visible.
- "horizontal_direction": exactly one is visible.
- "visible_count": the instances can be told apart.
- "camera_range": the nearest one is in clear view.
- "within_distance": likewise. Add "threshold_m", a number from {near} to {far}.
- "compare_nearest_by_side": one is in the left third of the image and one in the right third.
- "compare_left_right": exactly one of each of two objects is visible. Add "comparison_query".

Choose only the kinds that suit this arrangement, not every kind for every object. Add no other \
fields. Reply [] if nothing is worth asking.{absent}"""
_ABSENT = """
Also ask "presence" about one or two objects that are common in such a place but not in view."""

_EXTRA_FIELD = {Family.WITHIN_DISTANCE: "threshold_m", Family.LEFT_RIGHT: "comparison_query"}
_FIELD_TYPES = {"object_query": "string", "threshold_m": "number", "comparison_query": "string"}
_FIELD_FAULTS = {
    "object_query": "missing_object_query",
    "threshold_m": "invalid_distance_threshold",
    "comparison_query": "invalid_comparison_query",
}


def _fields_of(kind: Family) -> list[str]:
    return ["object_query", *([_EXTRA_FIELD[kind]] if kind in _EXTRA_FIELD else [])]


def _schema_of(kind: Family) -> dict[str, Any]:
    properties = {field: {"type": _FIELD_TYPES[field]} for field in _fields_of(kind)}
    return {
        "type": "object",
        "properties": {"kind": {"type": "string", "enum": [kind.value]}, **properties},
        "required": ["kind", *properties],
        "additionalProperties": False,
    }


def parse_intent(item: object) -> Intent:
    if not isinstance(item, dict):
        raise InvalidItem("not_an_object")
    if item.get("kind") not in list(Family):
        raise InvalidItem("unsupported_kind")
    kind = Family(item["kind"])
    if item.keys() - {"kind", *_fields_of(kind)}:
        raise InvalidItem("unexpected_fields")
    try:
        return Intent.model_validate({**item, "kind": kind})
    except ValidationError as error:
        # A finding about the whole intent has no location, and is about its extra field.
        field = next(iter(error.errors()[0]["loc"]), None) or _EXTRA_FIELD[kind]
        raise InvalidItem(_FIELD_FAULTS[str(field)]) from None


def image_intents(
    model: ChatModel, jpeg: bytes, range_edges_m: Sequence[float], *, ask_about_absent: bool
) -> tuple[list[Intent], AuthorAudit]:
    prompt = _PROMPT.format(
        near=number_text(range_edges_m[0]),
        far=number_text(range_edges_m[-1]),
        absent=_ABSENT if ask_about_absent else "",
    )
    schema = {"anyOf": [_schema_of(kind) for kind in Family]}
    intents, audit = ask_author(
        model, jpeg, prompt, schema, lambda item, _: parse_intent(item), "intent"
    )
    return _merged(intents), audit


def _merged(intents: list[Intent]) -> list[Intent]:
    """Each intent once, with each name in the spelling it first had."""
    spellings: dict[str, str] = {}

    def respelled(intent: Intent) -> Intent:
        names = [spellings.setdefault(name.casefold(), name) for name in intent.names]
        return intent.model_copy(
            update=dict(zip(("object_query", "comparison_query"), names, strict=False))
        )

    return list(dict.fromkeys(map(respelled, intents)))
