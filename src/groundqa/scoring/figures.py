"""How scores are written, alike in the terminal and on pages."""

from groundqa.scoring.store import Setup


def percent(share: float) -> str:
    return f"{share:.1%}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}"


def span(interval: tuple[float, float] | None, *, signed: bool = False) -> str:
    if interval is None:
        return "none (one cluster)"
    return " to ".join(map(points if signed else percent, interval))


def title_of(setup: Setup) -> str:
    return setup.model + ", blind" * setup.blind + ", circular" * setup.circular
