"""Where the releases' files are, and ways to look at them."""

from pathlib import Path

from tests.support.cli import groundqa

FIXTURES = Path(__file__).parent
DATASET = "home/users/ada/datasets/shared"


def run(root, command):
    result = groundqa(*command.split(), cwd=root)
    assert result.returncode == 0, f"{command}: {result.stderr}"
    return result.stdout


def pick(document, *keys):
    return {key: document[key] for key in keys}


def contents(folder):
    """Every file's bytes, but for the hidden ones that hold locks."""
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}
