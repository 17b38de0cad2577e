import pytest

from tests.support.eval_datasets import write_dataset


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "office")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "evaluation"
