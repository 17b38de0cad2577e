import re

from tests.support.cli import groundqa

HEAVY = {"celery", "fastapi", "grpc", "sqlalchemy", "torch", "transformers", "tritonclient"}


def test_help_loads_no_server_or_model_package():
    result = groundqa("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
    assert "generate" in result.stdout
    assert "typer" in loaded
    assert not loaded & HEAVY
