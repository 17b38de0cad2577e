"""Refusals that have an HTTP status of their own."""

from groundqa.errors import InputError


class NotFound(InputError):
    """There is no such thing, or it is someone else's: the two must look the same."""

    code = "not_found"


class Forbidden(InputError):
    """The user may see this, but not change it."""

    code = "forbidden"


class Conflict(InputError):
    """The request is sound, but not in the present state."""

    code = "conflict"


class NoRoom(InputError):
    """The disk is full, or the user is over their quota."""

    code = "no_room"


class LimitReached(InputError):
    """The user has as much under way as the operator allows."""

    code = "limit_reached"
