"""What a model must offer to be served: an `Adapter` that describes it, and the model it loads.

A loaded model encodes an image once, then answers any number of queries from that embedding. Its
coordinates are pixels of the image that it encoded.
"""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from groundqa.files.images import Image
from groundqa.geometry.boxes import Box
from groundqa.perception.messages import ModelRole
from groundqa.perception.protocol import Detection, DetectorTraits, Mask, Point

Embedding = Any  # private to the model that made it


class Encoder(Protocol):
    batch_size: int = 1  # how many images `encode` may be given
    embeddings_kept: int = 16

    def encode(self, images: Sequence[Image]) -> list[Embedding]: ...


class Detector(Encoder, Protocol):
    def detect(self, embedding: Embedding, query: str) -> list[Detection]:
        """The query's boxes, weak ones included, each with a score from 0 to 1 or with none."""

    def point(self, embedding: Embedding, query: str) -> list[Point]:
        """One point on each instance. Only a fallback, so a detector may leave it out."""
        return []


class Segmenter(Encoder, Protocol):
    def segment_boxes(self, embedding: Embedding, boxes: Sequence[Box]) -> list[Mask]: ...

    def segment_points(self, embedding: Embedding, points: Sequence[Point]) -> list[Mask]: ...


class Verifier(Encoder, Protocol):
    def verify(self, embedding: Embedding, question: str) -> float:
        """The probability of "yes" against "no"."""


class Namer(Encoder, Protocol):
    def embed_name(self, name: str) -> ArrayLike:
        """A vector whose dot product with a crop's embedding is the name's logit."""


class Adapter(BaseModel):
    """One kind of model. Its fields are the keys of its table in `perception.toml`.

    Import heavy packages inside `load`: a rerun that finds every answer on disk never calls it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    role: ClassVar[ModelRole]
    version: ClassVar[int] = 1  # raise it when a change to the code changes an answer

    weights: str | None = None  # NAME@COMMIT on the Hugging Face hub, or /PATH@LABEL

    @abstractmethod
    def load(self, weights: Path, device: str, precision: str) -> Encoder:
        """Load the model from the local copy of its weights, if it has any, onto "cpu" or "cuda".

        `precision` is the operator's wish ("fp32", "bf16" or "int8"), which a model may ignore.
        """

    def recipe(self) -> str:
        """All that decides the model's outputs besides its weights. It is in the cache's keys."""
        fields = self.model_dump(exclude={"weights", *DetectorTraits.model_fields})
        listed = "".join(f", {name}={value!r}" for name, value in fields.items())
        return f"{type(self).__name__}Recipe(version={self.version}{listed})"


class DetectorAdapter(Adapter, DetectorTraits):
    """A detector's adapter also gives its input size and score thresholds."""

    role = "detector"
