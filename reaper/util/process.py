"""The memory and the exit of this process."""

import ctypes
import gc
import os
import sys
from asyncio.sslproto import SSLProtocol
from contextlib import suppress
from typing import NoReturn

_MALLOC_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def release_memory() -> None:
    """A store's client is all cycles, and glibc holds on to what each thread has freed."""
    gc.collect()
    if _MALLOC_TRIM:
        _MALLOC_TRIM(0)


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, and trims only the first one's end."""
    if _MALLOC_TRIM:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def tune_for_one_sweep() -> None:
    """A sweep makes millions of short-lived objects and hardly a cycle."""
    gc.freeze()
    SSLProtocol.max_size = 64 * 1024  # asyncio gives each TLS connection buffers of 256 KiB
    if _MALLOC_TRIM:  # or each page's buffers go back to the kernel, and are faulted in again
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 16 * 2**20)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 4 * 2**20)


def leave(status: int) -> NoReturn:
    """End the process now. An ordinary exit waits for every thread of a pool, stuck or not."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)
