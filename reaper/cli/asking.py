"""The question on a terminal, before anything is deleted."""

import asyncio
import sys
from collections.abc import Iterable

from reaper.cli.render.lines import say
from reaper.util.tasks import until_stopped


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


async def confirm(lines: Iterable[str], question: str, stop: asyncio.Event | None = None) -> bool:
    """Whether the answer is yes. It is no if `stop` is set first."""
    say(lines, err=True)
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        answered = await until_stopped(typed.wait(), stop or asyncio.Event(), grace=0)
    finally:
        loop.remove_reader(sys.stdin)
    agreed = answered and sys.stdin.readline().strip().lower() in ("y", "yes")
    print(file=sys.stderr)
    return agreed
