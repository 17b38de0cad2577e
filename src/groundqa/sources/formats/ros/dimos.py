"""The channels of an MCAP that dimos wrote. They have no schema, and hold Memory2's payloads."""

import re
from collections.abc import Mapping

from groundqa.sources.formats.ros.parts import Topic

_CODEC = re.compile(r"(lz4\+){0,2}(lcm|jpeg)")
_WIRE_NAME = re.compile(r"dimos/(?P<port>.+)/(?P<type>[^/]+)")  # as it is published


def is_dimos(topic: Topic) -> bool:
    return bool(_CODEC.fullmatch(topic.serialization))


def described(topic: Topic, metadata: Mapping[str, str]) -> Topic:
    """With the name and class that the stream would have in a Memory2 file."""
    wire = _WIRE_NAME.fullmatch(topic.name)
    stated = metadata.get("dimos.payload_type") or (wire and wire["type"]) or topic.message_type
    return Topic(
        wire["port"] if wire else topic.name,
        "Image" if topic.serialization.endswith("jpeg") else stated.rpartition(".")[2],
        topic.serialization,
        is_publish_timed=metadata.get("dimos.observation_time") == "publish_time",
    )
