"""Waiting for a condition."""

import time
from typing import Callable, Optional, TypeVar

# Only a failing test waits this long, so it can allow for a heavily loaded machine.
TIMEOUT = 90.0

T = TypeVar("T")


def wait_until(condition: Callable[[], Optional[T]], what: str = "a condition", timeout: float = TIMEOUT,
               interval: float = 0.05) -> T:
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
    return value
