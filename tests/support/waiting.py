"""Waiting for a condition, so that no test depends on how fast the machine is."""

import asyncio
import time


def wait_for(condition, timeout_s=180, interval_s=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} was still {value!r} after {timeout_s} s")
        time.sleep(interval_s)
    return value


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)
