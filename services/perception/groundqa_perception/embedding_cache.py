"""The embeddings that the models made last, within the memory that the GPU can spare."""

from collections import Counter, OrderedDict

import numpy as np

from groundqa.geometry.boxes import Box
from groundqa.perception.adapters import Embedding, Encoder
from groundqa.perception.messages import PROBE_SIDE_PX
from groundqa_perception import hardware
from groundqa_perception.crops import Crop

WORKING_BYTES = 1 << 30  # left free on a GPU, for the model that runs next
_PROBE_BOUNDS = Box(0, 0, PROBE_SIDE_PX, PROBE_SIDE_PX)


class EmbeddingCache(OrderedDict[tuple["LoadedModel", Crop], Embedding]):
    """Oldest first. All models share it, so that one's old images make room for another's new."""

    def make_room(self, in_use: int) -> None:
        """Drop the oldest until the GPU has room to work. The newest `in_use` stay."""
        if hardware.spare_gpu_bytes() >= WORKING_BYTES:
            return
        for key in list(self)[: len(self) - in_use]:
            if not isinstance(self[key], np.ndarray):  # an array is not on the GPU
                del self[key]
                if hardware.spare_gpu_bytes() >= WORKING_BYTES:
                    return

    def trim(self) -> None:
        """Keep no more than each model asks for, and never the readiness probe's image.

        The probe must encode every time, or it would pass on a server that no longer can.
        """
        kept: Counter[LoadedModel] = Counter()
        for model, crop in list(reversed(self)):
            if crop.bounds == _PROBE_BOUNDS or kept[model] >= model.encoder.embeddings_kept:
                del self[model, crop]
            else:
                kept[model] += 1


class LoadedModel:
    """A model that encodes each crop once, for as long as the cache keeps it."""

    def __init__(self, encoder: Encoder, cache: EmbeddingCache) -> None:
        self.encoder = encoder
        self.crops_encoded = 0
        self._cache = cache

    def encode(self, jpegs: dict[Crop, bytes], *, one_at_a_time: bool = False) -> None:
        """Encode the crops that are new, in batches."""
        new = []
        for crop in jpegs:
            if (self, crop) in self._cache:
                self._cache.move_to_end((self, crop))
            else:
                new.append(crop)
        batch_size = 1 if one_at_a_time else self.encoder.batch_size
        for start in range(0, len(new), batch_size):
            self._cache.make_room(in_use=len(jpegs) - len(new) + start)
            batch = new[start : start + batch_size]
            embeddings = self.encoder.encode([crop.pixels(jpegs[crop]) for crop in batch])
            self._cache.update(zip([(self, crop) for crop in batch], embeddings, strict=True))
            self.crops_encoded += len(batch)

    def embedding(self, crop: Crop) -> Embedding:
        return self._cache[self, crop]
