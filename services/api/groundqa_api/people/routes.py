"""/users"""

from datetime import datetime

import structlog
from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from groundqa_common.accounts import users
from groundqa_common.accounts.removal import Removal, remove_user
from groundqa_common.db import tables
from groundqa_common.db.database import moment
from groundqa_common.errors import Conflict, Forbidden
from groundqa_common.web.dependencies import CurrentUser, Page, Paging, Server

log = structlog.get_logger()


def _check_is_admin(user: CurrentUser) -> None:
    if not user.is_admin:
        raise Forbidden("only an admin can list or remove users")


router = APIRouter(prefix="/users", tags=["users"], dependencies=[Depends(_check_is_admin)])


class User(BaseModel):
    name: str
    role: tables.UserRole
    weight: float
    tokens: int = Field(description="How many are valid.")
    removed_at: datetime | None


@router.get("")
def list_users(server: Server, paging: Paging) -> Page[User]:
    """Everyone by name, those who were removed too. For admins."""
    with server.database.read() as session:
        found = users.users_with_token_counts(session)
    items = [
        User(
            name=user.name,
            role=user.role,
            weight=user.weight,
            tokens=tokens,
            removed_at=moment(user.removed_at),
        )
        for user, tokens in found[paging.offset :][: paging.limit]
    ]
    return Page(items=items, total=len(found))


@router.delete("/{name}")
def remove(server: Server, admin: CurrentUser, name: str) -> Removal:
    """End a user's access, and cancel their runs and evaluations that are under way. For admins.

    Their datasets, runs, evaluations, reviews and uploads stay, under their name.
    `groundqa users restore` lets them back in.
    """
    if name.lower() == admin.name.lower():
        raise Conflict("you cannot remove yourself; ask another admin")
    removal = remove_user(server.settings, server.database, name)
    log.info("removed", user=removal.name, by=admin.name)
    return removal
