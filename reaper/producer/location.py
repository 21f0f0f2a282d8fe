"""Runs the producer's coroutines for callers that are not async."""

import asyncio
import os
import selectors
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from reaper.errors import ConfigError, StoreError
from reaper.stores import open_store
from reaper.stores.base import Store
from reaper.util.threads import THREADS
from reaper.util.urls import canonical, join, scheme_of

T = TypeVar("T")
Work = Callable[[Store], Awaitable[T]]
Options = Mapping[str, Any] | None


@dataclass(frozen=True)
class Location:
    """A directory on some store. It holds no connection, so it can be pickled and survives a
    fork, and a long run picks up credentials that were rotated."""

    address: str = field(repr=False)  # may hold a password
    options: Options = field(default=None, repr=False)
    folder: str = ""

    @classmethod
    def of(cls, url: str | os.PathLike[str], options: Options = None) -> Self:
        """A relative path is resolved now, since the caller may change directory."""
        if not isinstance(url, str | os.PathLike):
            raise ConfigError(f"{url!r:.80} is no place. Give a directory or a URL")
        url = os.path.expanduser(url)
        if scheme_of(path := canonical(url)):
            return cls(url, options)
        if os.path.exists(path) and not os.path.isdir(path):
            raise ConfigError(f"{path} is a file. Give a directory or a URL")
        return cls(path, options)

    @property
    def url(self) -> str:
        top = canonical(self.address) if scheme_of(self.address) else self.address
        return join(top, self.folder.removesuffix("/"))

    def below(self, path: str) -> Self:
        return replace(self, folder=f"{self.folder}{path}/")

    def call(self, work: Work[T], timeout: float | None = None) -> T:
        """`work` on the store, opened here. The caller may be inside a running event loop."""

        def run() -> T:
            with asyncio.Runner(loop_factory=_Loop) as runner:
                return runner.run(self._open_for(work, timeout))

        return THREADS.submit(run).result() if _loop_is_running() else run()

    async def _open_for(self, work: Work[T], timeout: float | None) -> T:
        try:
            async with asyncio.timeout(timeout), open_store(self.address, self.options) as store:
                return await work(store.inside(self.folder))
        except TimeoutError:
            raise StoreError("the store does not answer. Check the network") from None


class _Loop(asyncio.SelectorEventLoop):
    """A loop for a few requests, inside somebody else's program."""

    def __init__(self) -> None:
        # A forked child would share the state of epoll with its parent; poll has none.
        super().__init__(selectors.PollSelector())

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        # Thread pools refuse work once the main thread has ended, while a run may go on.
        done = self.create_future()
        try:
            done.set_result(func(*args))
        except Exception as error:
            done.set_exception(error)
        return done


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
