"""`groundqa users`"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from groundqa_cli.terminal import JsonFlag, print_json, print_table, say

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from groundqa_common.db.database import Database
    from groundqa_common.settings import ClusterSettings

app = typer.Typer(help="Manage users and tokens. Run these where the server's database is set.")

_WEIGHT_HELP = "The user's share of a busy cluster, relative to others."
Quota = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=2**31 - 1,
        help="The user's disk quota, or 0 for none. Default: GROUNDQA_USER_QUOTA_MB.",
    ),
]


@contextmanager
def _server() -> Iterator[tuple["ClusterSettings", "Database"]]:
    from groundqa_common.db.database import Database
    from groundqa_common.settings import ClusterSettings

    settings = ClusterSettings.from_env()
    with closing(Database.migrated(settings)) as database:
        yield settings, database


@contextmanager
def _session() -> Iterator["Session"]:
    with _server() as (_, database), database.write() as session:
        yield session


@app.command()
def add(
    name: str,
    admin: Annotated[bool, typer.Option("--admin", help="Sees and controls every run.")] = False,
    weight: Annotated[float, typer.Option(help=_WEIGHT_HELP)] = 1,
    quota_mb: Quota = None,
) -> None:
    """Add a user and print their token, which cannot be shown again."""
    from groundqa_common.accounts import users
    from groundqa_common.db.tables import UserRole

    with _session() as session:
        user = users.add_user(session, name, UserRole.admin if admin else UserRole.member, weight)
        user.quota_mb = quota_mb
        token = users.issue_token(session, user)
    say(token)


@app.command("list")
def list_users(
    removed: Annotated[
        bool, typer.Option("--removed", help="Show those who were removed.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the users."""
    from groundqa_common.accounts import users

    with _session() as session:
        rows = [
            {
                "name": user.name,
                "role": user.role,
                "weight": user.weight,
                "tokens": tokens,
                "quota_mb": user.quota_mb,
            }
            for user, tokens in users.users_with_token_counts(session)
            if bool(user.removed_at) == removed
        ]
    if as_json:
        print_json(rows)
        return
    cells = (["default" if cell is None else cell for cell in row.values()] for row in rows)
    print_table(["Name", "Role", "Weight", "Tokens", "Quota (MB)"], cells)


@app.command("set")
def set_user(
    name: str,
    admin: Annotated[bool | None, typer.Option("--admin/--member", help="The role.")] = None,
    weight: Annotated[float | None, typer.Option(help=_WEIGHT_HELP)] = None,
    quota_mb: Quota = None,
) -> None:
    """Change a user's role, weight or disk quota, at once."""
    from groundqa_common.accounts import users
    from groundqa_common.db.tables import UserRole

    with _session() as session:
        user = users.get_user(session, name)
        if admin is not None:
            user.role = UserRole.admin if admin else UserRole.member
        if weight is not None:
            users.set_weight(user, weight)
        if quota_mb is not None:
            user.quota_mb = quota_mb
    quota = f", quota {user.quota_mb:,} MB" if user.quota_mb else ""
    say(f"{user.name}: {user.role}, weight {user.weight:g}{quota}")


@app.command()
def token(name: str) -> None:
    """Print another token for a user. Earlier ones stay valid."""
    from groundqa_common.accounts import users

    with _session() as session:
        new_token = users.issue_token(session, users.get_user(session, name))
    say(new_token)


@app.command()
def revoke(name: str) -> None:
    """Revoke all of a user's tokens. Their runs and datasets stay."""
    from groundqa_common.accounts import users

    with _session() as session:
        users.revoke_tokens(session, users.get_user(session, name))
    say(f"Revoked. `groundqa users token {name}` makes a new one.")


@app.command()
def remove(name: str, as_json: JsonFlag = False) -> None:
    """End a user's access and cancel their work under way. Nothing that they made is deleted."""
    from groundqa_common.accounts.removal import remove_user

    with _server() as (settings, database):
        removal = remove_user(settings, database, name)
    if as_json:
        print_json(removal.model_dump())
        return
    say(f"Removed {removal.name}. Runs and evaluations cancelled: {removal.cancelled}")
    say(f"Datasets that stay shared: {removal.shared_datasets}")
    say(f"Private datasets, which an admin can share, merge or delete: {removal.private_datasets}")
    say(f"Runs that stay with them: {removal.runs}")
    say(f"Their evaluations and reviews stay too, and their files are in {removal.folder}")
    say(f"`groundqa users restore {removal.name}` lets them back in.")


@app.command()
def restore(name: str) -> None:
    """Let a removed user back in, to all that they had, and print their new token."""
    from groundqa_common.accounts import users

    with _session() as session:
        new_token = users.issue_token(session, users.restore_user(session, name))
    say(new_token)
