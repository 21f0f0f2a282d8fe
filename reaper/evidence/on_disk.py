"""A witness's look at a disk that is no store, and whose mount may be dead."""

from collections.abc import Callable
from typing import TypeVar

from reaper.errors import StoreError
from reaper.stores.limiter import TIMEOUT
from reaper.util.threads import in_thread

T = TypeVar("T")


async def on_disk(work: Callable[[], T]) -> T:
    """`work` in a thread, with its errors as those of a store."""
    try:
        return await in_thread(work, timeout=TIMEOUT)
    except TimeoutError:
        raise StoreError(f"no answer within {TIMEOUT:.0f} s. Check the mount") from None
    except OSError as error:
        raise StoreError(f"{error}. Check the path and its permissions") from error
