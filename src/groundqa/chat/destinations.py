"""Saying which host gets a user's pictures."""

import logging
import threading

_announced: set[tuple[str, str]] = set()
_announcing = threading.Lock()


def announce_destination(model: str, host: str) -> None:
    """Say it once in each process. No caller returns before it has been said."""
    with _announcing:
        if (model, host) not in _announced:
            logging.getLogger(__name__).warning(
                "Pictures are sent to %s, for the model %s.", host, model
            )
            _announced.add((model, host))
