"""What a dataset is called when the spec gives no `output`."""

import pytest

from groundqa.generation.local import plan_locally
from groundqa.generation.plan import default_dataset_name
from groundqa.settings import Settings
from groundqa.spec import parse_spec
from tests.support.walks import record_walk, walk


@pytest.mark.parametrize(
    ("recording", "name"),
    [
        ("office.db", "office-frames"),
        ("2024.05.01.BAG", "2024.05.01-frames"),
        ("office.v2.zip", "office.v2-frames"),
    ],
)
def test_a_file_loses_only_its_suffix(tmp_path, recording, name):
    assert default_dataset_name(tmp_path / recording) == name


def test_a_folder_keeps_its_whole_name(tmp_path):
    perception = record_walk(tmp_path / "walk_2024.05.17", walk(1))
    spec = parse_spec({"recording": "walk_2024.05.17", "objects": ["chair"]})
    plan = plan_locally(spec, Settings(home=tmp_path), perception.models, tmp_path)
    assert plan.output == tmp_path / "datasets/walk_2024.05.17-frames"
