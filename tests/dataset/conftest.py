import pytest

from tests.support.datasets import generate_scripted
from tests.support.scenes import write_scene_recording


@pytest.fixture
def dataset(tmp_path):
    generate_scripted(
        write_scene_recording(tmp_path / "scene.db", frames=2), tmp_path / "données 1"
    )
    return tmp_path / "données 1"
