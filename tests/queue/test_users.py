import json

import pytest
from typer.testing import CliRunner

from groundqa.errors import InputError
from groundqa_cli.commands.users import app as users_command
from groundqa_common.accounts import users
from groundqa_common.settings import ClusterSettings
from tests.support.cli import groundqa
from tests.support.job_queue import JobQueue


@pytest.mark.parametrize("name", ["", "..", ".a", "a/b", "a b", "a\n", "a\0", "é", "a" * 65])
def test_a_name_must_be_safe_as_a_folder(name):
    with pytest.raises(InputError, match="cannot be a user's name"):
        JobQueue(ClusterSettings()).do(users.add_user, name)


def test_names_that_differ_in_case_are_one_user(queue):
    queue.do(users.add_user, "Ada")
    with pytest.raises(InputError, match="Ada is already a user"):
        queue.do(users.add_user, "ada")


@pytest.mark.parametrize("weight", [0, -1, float("nan"), float("inf")])
def test_a_weight_must_be_a_positive_number(weight):
    with pytest.raises(InputError, match="weight must be between"):
        JobQueue(ClusterSettings()).do(users.add_user, "ada", weight=weight)


@pytest.mark.slow
def test_tokens_are_printed_alone_stored_hashed_and_revocable(home):
    first = groundqa("users", "add", "ada").stdout.removesuffix("\n")
    second = groundqa("users", "token", "ada").stdout.removesuffix("\n")
    queue = JobQueue(ClusterSettings())
    assert [queue.do(users.authenticate, token).name for token in (first, second)] == ["ada"] * 2
    assert not any(first.encode() in file.read_bytes() for file in home.iterdir())
    assert (home / "groundqa.sqlite").stat().st_mode & 0o077 == 0

    groundqa("users", "set", "ada", "--admin", "--weight", "2")
    groundqa("users", "revoke", "ada")
    assert queue.do(users.authenticate, first) is None
    listed = json.loads(groundqa("users", "list", "--json").stdout)
    assert listed == [{"name": "ada", "role": "admin", "weight": 2, "tokens": 0, "quota_mb": None}]
    assert groundqa("users", "list").stdout.split()[:3] == ["Name", "Role", "Weight"]


def test_a_removed_user_keeps_their_name_and_can_be_restored(home):
    def command(*arguments):
        return CliRunner().invoke(users_command, arguments, catch_exceptions=False).stdout

    old = command("add", "ada").strip()
    assert "Removed ada" in command("remove", "ADA")
    assert json.loads(command("remove", "ada", "--json"))["folder"] == str(home / "users/ada")
    listed = [json.loads(command("list", "--json", *flag)) for flag in ([], ["--removed"])]
    assert list(map(len, listed)) == [0, 1]
    for refused in ("add", "token", "set"):
        with pytest.raises(InputError, match="groundqa users restore ada"):
            command(refused, "ada")

    new, queue = command("restore", "ada").strip(), JobQueue(ClusterSettings())
    assert (queue.do(users.authenticate, old), queue.do(users.authenticate, new).name) == (
        None,
        "ada",
    )
