"""What routes ask for: the server's resources, the signed-in user, and a page of a list."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar, cast

from fastapi import Depends, Header, HTTPException, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

from groundqa.errors import InputError
from groundqa_common import datasets
from groundqa_common.accounts import users
from groundqa_common.db.database import Database
from groundqa_common.db.tables import Dataset, User
from groundqa_common.settings import ClusterSettings
from groundqa_common.web.perception import PerceptionProbe

COOKIE = "groundqa_session"

Item = TypeVar("Item")


@dataclass(frozen=True)
class Resources:
    settings: ClusterSettings
    database: Database
    perception: PerceptionProbe
    on_new_task: Callable[[], object]  # so that this replica's stand-in need not wait for its round


async def _resources(request: Request) -> Resources:
    resources: Resources = request.app.state.resources
    return resources


Server = Annotated[Resources, Depends(_resources)]
_bearer = HTTPBearer(auto_error=False, description="A token from `groundqa users add`.")
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


def current_user(server: Server, credentials: _Credentials, request: Request) -> User:
    """The owner of the token, or else of the browser's cookie."""
    secret = request.cookies.get(COOKIE)
    if credentials or not secret:
        return _token_user(server, credentials)
    with server.database.read() as session:
        user = users.authenticate_session(session, secret)
    if user is None:
        raise _unauthorised("the session has ended; sign in again")
    # SameSite alone would trust other ports and subdomains. No other origin can add a header
    # without a CORS preflight, and we never grant one.
    if request.method not in ("GET", "HEAD") and "x-requested-with" not in request.headers:
        raise HTTPException(403, "a change made with a cookie needs the X-Requested-With header")
    return user


def _token_user(server: Server, credentials: _Credentials) -> User:
    if credentials is None:
        raise _unauthorised("send a token, as in `Authorization: Bearer TOKEN`")
    with server.database.read() as session:
        user = users.authenticate(session, credentials.credentials)
    if user is None:
        raise token_refused()
    return user


def _checked_token(server: Server, credentials: _Credentials) -> str:
    """The request's token, checked first so that a stranger never waits for the queue's lock."""
    _token_user(server, credentials)
    return cast(HTTPAuthorizationCredentials, credentials).credentials


def token_refused() -> HTTPException:
    return _unauthorised("the token is unknown or revoked; ask an admin for a new one")


def _unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


CurrentUser = Annotated[User, Depends(current_user)]
CheckedToken = Annotated[str, Depends(_checked_token)]
IdempotencyKey = Annotated[str | None, Header(pattern=r"^[ -~]{1,255}$")]


def _visible_dataset(server: Server, user: CurrentUser, id: str) -> Iterator[Dataset]:
    with server.database.read() as session:
        dataset = datasets.get_visible(session, user, id)
    try:
        yield dataset
    except (InputError, OSError):  # a deletion may have taken the files from under the request
        with server.database.read() as session:
            datasets.check_not_deleted(session, dataset)
        raise


# The dataset that a path names, by its own id or a run's, if this user may see it.
VisibleDataset = Annotated[Dataset, Depends(_visible_dataset)]


@dataclass(frozen=True)
class PageRequest:
    offset: Annotated[int, Query(ge=0, le=2**31 - 1)] = 0
    limit: Annotated[int, Query(ge=1, le=1000)] = 100


Paging = Annotated[PageRequest, Depends()]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    total: int
