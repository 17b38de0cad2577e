import pytest

from groundqa.ticks import VLMLogger
from tests.support.tick_logs import QUESTION


@pytest.fixture
def logger(tmp_path):
    """A logger with its first question open."""
    logger = VLMLogger(tmp_path / "logs", config={"model": "m"}, responder_name="qwen", tick_hz=2.0)
    logger.new_question(QUESTION)
    return logger


@pytest.fixture
def folder(logger):
    return logger.session_dir / "q_001_how_many_pillows_are_on_the_bed"
