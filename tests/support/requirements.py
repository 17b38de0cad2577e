"""What a test does when the machine lacks something it needs."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def unavailable(reason):
    """Skip on a developer's machine. In CI a missing service or model is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(*names):
    """The path of the first of these programs that is on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    return unavailable(f"{' or '.join(names)} is not on PATH")


def public_data(relative_path):
    """A file of the public test data, whose licences keep it out of the repository."""
    root = Path(os.environ.get("GROUNDQA_TEST_DATA") or REPOSITORY.parent / "shared" / "data")
    if not (root / relative_path).exists():
        pytest.skip(f"{root / relative_path} is absent; set GROUNDQA_TEST_DATA")
    return root / relative_path
