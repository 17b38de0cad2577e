"""/session"""

from fastapi import APIRouter, Request, Response

from groundqa_common.accounts import users
from groundqa_common.db.database import take_control
from groundqa_common.web.dependencies import (
    COOKIE,
    CheckedToken,
    CurrentUser,
    Server,
    token_refused,
)

router = APIRouter(prefix="/session", tags=["sessions"])


@router.post("", status_code=204)
def sign_in(server: Server, token: CheckedToken, request: Request, response: Response) -> None:
    """Trade a token for a cookie. A change made with the cookie needs `X-Requested-With`."""
    with server.database.write() as session:
        take_control(session)  # before any row is locked
        users.end_session(session, request.cookies.get(COOKIE, ""))
        if not (secret := users.begin_session(session, token)):  # it was revoked a moment ago
            raise token_refused()
    # Behind a proxy that ends TLS, only the browser's Origin is sure to tell the scheme.
    is_https = request.headers.get("origin", request.scope["scheme"]).startswith("https")
    # Lax, so that a link to a report works from a chat or a mail. No GET changes anything.
    response.set_cookie(
        COOKIE, secret, users.SESSION_LIFETIME_S, secure=is_https, httponly=True, samesite="lax"
    )


@router.delete("", status_code=204)
def sign_out(server: Server, _: CurrentUser, request: Request, response: Response) -> None:
    """End the cookie's session. The token stays valid."""
    with server.database.write() as session:
        users.end_session(session, request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE, httponly=True)
