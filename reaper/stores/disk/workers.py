"""Worker processes for disk work. Threads that make millions of short system calls only queue
for the interpreter's lock; `multiprocessing` would import the caller's script again."""

import asyncio
import marshal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_SERVE = "import sys; sys.path += sys.argv[1:]; from disk.serve import serve; serve()"


class Workers:
    """Runs what `serve` offers: in a thread until the work proves large, then in processes."""

    def __init__(self) -> None:
        self.large = False
        self._idle: list[Process] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        if not self.large:
            return await asyncio.to_thread(function, *args, **kwargs)
        worker = self._idle.pop() if self._idle else await _start()
        assert worker.stdin and worker.stdout
        try:
            call: Any = (function.__name__, args)
            request = marshal.dumps(call)
            worker.stdin.write(len(request).to_bytes(8) + request)
            length = int.from_bytes(await worker.stdout.readexactly(8))
            error, value = marshal.loads(await worker.stdout.readexactly(length))
        except BaseException as interruption:
            await _end(worker)
            if isinstance(interruption, asyncio.IncompleteReadError):
                raise ChildProcessError(0, "a worker process ended unexpectedly") from None
            raise
        self._idle.append(worker)
        if error is not None:
            raise OSError(error, value)
        return value  # type: ignore[no-any-return]

    async def close(self) -> None:
        while self._idle:
            await _end(self._idle.pop())


async def _start() -> Process:
    stores = Path(__file__).absolute().parents[1]
    # In its own session, Ctrl-C reaches only the parent, which decides what to finish.
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}"),
        *("-c", _SERVE, stores, stores.parents[1]),
        cwd="/",  # so that it is not seen to work in a run
        stdin=PIPE,
        stdout=PIPE,
        limit=2**20,
        start_new_session=True,
    )


async def _end(worker: Process) -> None:
    with suppress(ProcessLookupError):
        worker.kill()
    with suppress(TimeoutError):  # a process that waits on a dead mount cannot end
        await asyncio.wait_for(worker.communicate(), 1)
