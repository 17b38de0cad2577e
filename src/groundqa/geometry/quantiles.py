"""`np.quantile`, to the last bit, without its tenth of a millisecond a call."""

from typing import Any

from numpy.typing import NDArray


def quantile_of_sorted(values: NDArray[Any], share: float) -> float:
    last = len(values) - 1
    below, fraction = divmod(last * share, 1)
    low, high = float(values[int(below)]), float(values[min(int(below) + 1, last)])
    if fraction < 0.5:
        return low + (high - low) * fraction
    return high - (high - low) * (1 - fraction)
