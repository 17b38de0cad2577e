"""The models behind one `Perception`, in this process. Triton serves this same engine."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple, cast, get_args

from groundqa.errors import GroundQAError, Outage
from groundqa.geometry.boxes import Box
from groundqa.perception.adapters import Encoder, Namer, Verifier
from groundqa.perception.backend import NAMES_KEPT, Backend
from groundqa.perception.messages import (
    ROLE_OF,
    CheckRequest,
    EngineIdentity,
    ModelRole,
    Output,
    Request,
    SearchRequest,
    pack_vector,
)
from groundqa.perception.protocol import Check, verify_in_turn
from groundqa_perception import hardware
from groundqa_perception.crops import Crop, crop_of
from groundqa_perception.embedding_cache import EmbeddingCache, LoadedModel
from groundqa_perception.outputs import outputs_for, rounded_score

_log = logging.getLogger(__name__)


class Call(NamedTuple):
    jpeg: bytes
    request: Request

    def crops(self) -> list[Crop]:
        """For each item, the part of the image that the call's model must encode first."""
        request = self.request
        if isinstance(request, SearchRequest):
            regions = [region for _, region in request.items]
            crops = {region: crop_of(self.jpeg, region) for region in set(regions)}
            return [crops[region] for region in regions]
        if isinstance(request, CheckRequest):  # the later regions may never be looked at
            return [crop_of(self.jpeg, at) for _, regions, _ in request.items for at in regions[:1]]
        if request.operation == "embed_regions":
            return [crop_of(self.jpeg, region) for region in request.items]
        if request.operation == "embed_names":
            return []
        return [crop_of(self.jpeg, request.region)] * len(request.items)


def _verify(model: LoadedModel, jpeg: bytes, question: str, region: Box | None) -> float:
    crop = crop_of(jpeg, region)
    model.encode({crop: jpeg})
    return rounded_score(cast(Verifier, model.encoder).verify(model.embedding(crop), question))


class Engine(Backend):
    """Loads each model when it is first needed. Threads take turns."""

    def __init__(self, identity: EngineIdentity, load: Callable[[ModelRole], Encoder]) -> None:
        self._identity = identity
        self._load = load
        self._models: dict[ModelRole, LoadedModel] = {}
        self._cache = EmbeddingCache()
        self._lock = threading.Lock()
        # Every worker slot asks for the same few hundred names when it starts.
        self._name_vector = lru_cache(NAMES_KEPT)(self._embed_name)

    def identity(self) -> EngineIdentity:
        return self._identity

    def crops_encoded(self) -> dict[ModelRole, int]:
        """How many images and crops each loaded model has encoded so far."""
        return {role: model.crops_encoded for role, model in list(self._models.items())}

    def load_all(self) -> None:
        with self._lock:
            for role in get_args(ModelRole):
                self._model(role)

    def answer(self, jpeg: bytes, request: Request) -> list[Output]:
        [outcome] = self.answer_batch([Call(jpeg, request)])
        if isinstance(outcome, GroundQAError):
            raise outcome
        return outcome

    def answer_batch(self, calls: Sequence[Call]) -> list[list[Output] | GroundQAError]:
        """Calls from any frames. One that fails gets its error, and the others their answers."""
        with self._lock:
            for role, model in self._models.items():
                self._encode_together(
                    model, [call for call in calls if ROLE_OF[call.request.operation] == role]
                )
            outcomes = [self._outcome(call) for call in calls]
            self._cache.trim()
            return outcomes

    def _encode_together(self, model: LoadedModel, calls: list[Call]) -> None:
        # After any failure here each call encodes alone, which shows whose fault it is.
        if len(calls) > 1 and model.encoder.batch_size > 1:
            with suppress(Exception):
                model.encode({crop: call.jpeg for call in calls for crop in call.crops()})

    def _outcome(self, call: Call) -> list[Output] | GroundQAError:
        role = ROLE_OF[call.request.operation]
        try:
            try:
                return self._outputs(call)
            except (RuntimeError, MemoryError) as error:
                if not hardware.is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback holds the failed attempt's tensors.
            _log.warning("the %s ran out of memory; dropping the kept images and retrying", role)
            self._cache.clear()
            hardware.release_gpu_memory()
            return self._outputs(call, one_at_a_time=True)
        except GroundQAError as error:
            return error
        except Exception as error:  # out of memory, a lost GPU: nothing that the frame did wrong
            _log.debug("the %s failed", role, exc_info=True)
            cause = " ".join(str(error).split())[:300]
            return Outage(f"the {role} failed with {type(error).__name__}: {cause}")

    def _outputs(self, call: Call, *, one_at_a_time: bool = False) -> list[Output]:
        jpeg, request = call
        if not request.items:
            return []
        crops, model = call.crops(), self._model(ROLE_OF[request.operation])
        model.encode(dict.fromkeys(crops, jpeg), one_at_a_time=one_at_a_time)
        if isinstance(request, CheckRequest):
            verify = partial(_verify, model, jpeg)
            return [verify_in_turn(check, verify) for check in map(Check._make, request.items)]
        embeddings = [model.embedding(crop) for crop in crops]
        if request.operation == "embed_regions":
            return list(map(pack_vector, embeddings))
        if request.operation == "embed_names":
            return list(map(self._name_vector, request.items))
        return outputs_for(request, model.encoder, embeddings, [crop.bounds for crop in crops])

    def _embed_name(self, name: str) -> Output:
        return pack_vector(cast(Namer, self._model("namer").encoder).embed_name(name))

    def _model(self, role: ModelRole) -> LoadedModel:
        if role not in self._models:
            self._models[role] = LoadedModel(self._load(role), self._cache)
        return self._models[role]
