import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from groundqa.errors import Outage
from groundqa.perception.disk_cache import FILE_NAME, DiskCache
from groundqa_perception.engine import Engine
from tests.perception.fixtures import (
    BLUE,
    IDENTITY,
    RED,
    CountingModel,
    engine_of,
    everything,
    picture,
)
from tests.support.scripted_perception import ScriptedModel

MEGABYTE = 1 << 20


def cached(folder, identity=IDENTITY, limit_bytes=MEGABYTE):
    model = CountingModel()
    return DiskCache(engine_of(model, identity), folder, limit_bytes), model


def test_a_rerun_gives_the_same_answers_with_no_model(tmp_path):
    expected = everything(engine_of(ScriptedModel()), picture())
    assert everything(cached(tmp_path)[0], picture()) == expected
    no_models = Engine(IDENTITY, load=lambda *_: pytest.fail("a model was loaded"))
    assert everything(DiskCache(no_models, tmp_path, MEGABYTE), picture()) == expected


def test_only_new_queries_reach_the_model(tmp_path):
    cache, model = cached(tmp_path)
    [red] = cache.detect(picture(), ["red box"])
    found = cache.detect(picture(), ["chair", "red box", "chair", "desk"])
    assert found == [[], red, [], []]
    assert model.queries == ["red box", "chair", "desk"]


def test_image_region_and_operation_are_in_the_key(tmp_path):
    cache, model = cached(tmp_path)
    cache.detect(picture(), ["red box"])
    cache.detect(picture(1), ["red box"])
    assert cache.detect(picture(), ["red box"], BLUE) == [[]]
    assert cache.point(picture(), "red box") == [RED.centre]
    assert len(model.queries) == 3


def with_models(**names):
    return {"models": IDENTITY.models.model_copy(update=names)}


@pytest.mark.parametrize(
    ("change", "asks_again"),
    [
        (with_models(detector="scripted/detector@2"), True),
        ({"precision": "bf16"}, True),
        ({"recipes": IDENTITY.recipes | {"detector": "another prompt"}}, True),
        (with_models(verifier="another/verifier@1"), False),
    ],
)
def test_an_answer_is_kept_for_the_model_that_gave_it(tmp_path, change, asks_again):
    cached(tmp_path)[0].detect(picture(), ["red box"])
    cache, model = cached(tmp_path, IDENTITY.model_copy(update=change))
    cache.detect(picture(), ["red box"])
    assert bool(model.queries) == asks_again


def test_the_file_stays_within_its_limit_and_keeps_the_newest(tmp_path):
    cache, model = cached(tmp_path, limit_bytes=64_000)
    names = [f"name {number}" for number in range(2000)]
    cache.detect(picture(), names)
    assert (tmp_path / FILE_NAME).stat().st_size <= 64_000 + 4096
    cache.detect(picture(), [names[0], names[-1]])
    assert model.queries == [*names, names[0]]


def test_an_outage_is_not_kept(tmp_path):
    cache, model = cached(tmp_path)
    model.detect = lambda *_: 1 / 0
    with pytest.raises(Outage):
        cache.detect(picture(), ["red box"])
    del model.detect
    assert cache.detect(picture(), ["red box"]) != [[]]


@pytest.mark.parametrize("damage", [lambda old: b"garbage" * 999, lambda old: old[:5000]])
def test_a_damaged_file_is_replaced(tmp_path, damage, caplog):
    cache, model = cached(tmp_path)
    expected = cache.detect(picture(), ["red box"])
    (tmp_path / FILE_NAME).write_bytes(damage((tmp_path / FILE_NAME).read_bytes()))
    assert [cache.detect(picture(), ["red box"]) for _ in range(3)] == [expected] * 3
    assert len(model.queries) == 2
    assert len(caplog.records) == 1


def test_a_folder_that_cannot_be_written_costs_only_time(tmp_path, caplog):
    (tmp_path / "file").touch()
    cache, _ = cached(tmp_path / "file" / "cache")
    assert everything(cache, picture()) == everything(engine_of(ScriptedModel()), picture())
    assert caplog.text.count("without the perception cache") == 1


def fill(folder, shade):
    return everything(cached(folder)[0], picture(shade))


def test_processes_share_one_cache(tmp_path):
    with ProcessPoolExecutor(4, multiprocessing.get_context("fork")) as pool:
        results = list(pool.map(fill, [tmp_path] * 8, range(8)))
    cache, model = cached(tmp_path)
    assert [everything(cache, picture(shade)) for shade in range(8)] == results
    assert model.batches == []
