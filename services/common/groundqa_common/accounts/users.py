"""Users, their tokens and their browser sessions. Only hashes of the secrets are stored.

A browser session is a token that expires, so every replica knows it, and revoking ends it.
"""

import hashlib
import re
import secrets
from collections.abc import Sequence

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from groundqa.errors import InputError
from groundqa_common.db.database import Now, take_control
from groundqa_common.db.tables import Token, User, UserRole
from groundqa_common.errors import Conflict, NotFound

MIN_WEIGHT, MAX_WEIGHT = 0.01, 100
SESSION_LIFETIME_S = 30 * 24 * 3600
MAX_SESSIONS_PER_USER = 50  # one more ends the oldest
_SESSION = "session:"  # no bearer token's hash has this prefix, so neither can stand for the other
_IS_SESSION = Token.sha256.startswith(_SESSION)
_TOKEN_OWNERS = select(User).join(Token).where(User.removed_at.is_(None))
# A name is also a folder's name, on any filesystem.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")


def add_user(
    session: Session, name: str, role: UserRole = UserRole.member, weight: float = 1
) -> User:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot be a user's name; use up to 64 ASCII letters, digits and . _ @ -"
        )
    take_control(session)
    if existing := find_user(session, name):
        _check_not_removed(existing)
        raise Conflict(
            f"{existing.name} is already a user; `groundqa users token {existing.name}` "
            "makes another token"
        )
    user = User(name=name, role=role)
    set_weight(user, weight)
    session.add(user)
    session.flush()
    return user


def set_weight(user: User, weight: float) -> None:
    if not MIN_WEIGHT <= weight <= MAX_WEIGHT:
        raise InputError(f"a weight must be between {MIN_WEIGHT} and {MAX_WEIGHT}")
    user.weight = weight


def find_user(session: Session, name: str) -> User | None:
    if not _NAME.fullmatch(name):
        return None
    return session.scalar(select(User).where(func.lower(User.name) == name.lower()))


def get_user(session: Session, name: str, *, removed_too: bool = False) -> User:
    if not (user := find_user(session, name)):
        raise NotFound(f"there is no user named {name[:80]!r}; see `groundqa users list`")
    if not removed_too:
        _check_not_removed(user)
    return user


def restore_user(session: Session, name: str) -> User:
    """Let a user who was removed be given tokens again."""
    user = get_user(session, name, removed_too=True)
    user.removed_at = None
    return user


def _check_not_removed(user: User) -> None:
    if user.removed_at:
        raise Conflict(
            f"{user.name} was removed, and their work is kept under that name; "
            f"`groundqa users restore {user.name}` lets them back in"
        )


def users_with_token_counts(session: Session) -> Sequence[tuple[User, int]]:
    tokens = select(func.count()).where(Token.user_id == User.id, ~_IS_SESSION).scalar_subquery()
    return [(user, count) for user, count in session.execute(select(User, tokens).order_by("name"))]


def issue_token(session: Session, user: User) -> str:
    _check_not_removed(user)
    token = f"gqa_{secrets.token_urlsafe(32)}"
    session.add(Token(sha256=_hash(token), user_id=user.id, created_at=Now()))
    return token


def revoke_tokens(session: Session, user: User) -> None:
    take_control(session)  # or a session that is just beginning would be missed
    session.execute(delete(Token).where(Token.user_id == user.id))


def authenticate(session: Session, token: str) -> User | None:
    return session.scalar(_TOKEN_OWNERS.where(Token.sha256 == _hash(token)))


def begin_session(session: Session, token: str) -> str | None:
    """Sign a browser in, and return its cookie's value, or None if the token is not valid."""
    take_control(session)
    if not (user := authenticate(session, token)):
        return None
    own = select(Token.sha256).where(Token.user_id == user.id, _IS_SESSION)
    oldest = own.order_by(Token.created_at.desc()).offset(MAX_SESSIONS_PER_USER - 1)
    session.execute(delete(Token).where(Token.sha256.in_(session.scalars(oldest).all())))
    secret = secrets.token_urlsafe(32)
    session.add(Token(sha256=_SESSION + _hash(secret), user_id=user.id, created_at=Now()))
    return secret


def end_session(session: Session, secret: str) -> None:
    session.execute(delete(Token).where(Token.sha256 == _SESSION + _hash(secret)))


def authenticate_session(session: Session, secret: str) -> User | None:
    signed_in = _TOKEN_OWNERS.where(Token.sha256 == _SESSION + _hash(secret))
    return session.scalar(signed_in.where(Token.created_at > Now() - SESSION_LIFETIME_S))


def _hash(token: str) -> str:
    # A token is 256 random bits, so a slow, salted hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
