"""Sends messages through Apprise, and gives up on a service that does not answer."""

import logging
import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from reaper.config.notify import OWNER, address
from reaper.util.threads import in_thread

PATIENCE = 30.0  # seconds for one message, and for the failures in a row of one URL
_NOT_APPRISE = "Apprise does not accept this URL. Compare it with Apprise's page for the service"


class Message(NamedTuple):
    title: str
    body: str


class Notifier:
    """One root's `notify`, for one sweep. A URL is named by its place, since it is a secret."""

    def __init__(self, urls: Sequence[str]) -> None:
        self._urls = urls
        self.has_root_url = any(OWNER not in url for url in urls)
        self._wasted: dict[int, float] = defaultdict(float)
        self._failed: Counter[int] = Counter()
        self._causes: dict[int, str] = {}

    def reaches(self, owner: str | None) -> bool:
        return any(OWNER in url and address(url, owner) for url in self._urls)

    async def send(self, message: Message, owner: str = "") -> bool:
        """To an owner, or else to the URLs without `{owner}`. True if any of them took it."""
        delivered = False
        for index, url in enumerate(self._urls):
            is_theirs = (OWNER in url) == bool(owner)
            if is_theirs and (target := address(url, owner) if owner else url):
                delivered |= await self._try(index, target, message, owner)
        return delivered

    async def _try(self, index: int, url: str, message: Message, owner: str) -> bool:
        if self._wasted[index] < PATIENCE:
            started = time.monotonic()
            if not (cause := await deliver(url, message)):
                self._wasted[index] = 0
                return True
            self._wasted[index] += time.monotonic() - started
            self._causes.setdefault(index, f"to {owner}: {cause}" if owner else cause)
        self._failed[index] += 1
        return False

    def problems(self) -> list[str]:
        return [
            f"{label(self._urls, index)} did not take {count:,} of its messages "
            f"({self._causes[index]}). `reaper check --send-trial` tries it"
            for index, count in self._failed.items()
        ]


def label(urls: Sequence[str], index: int) -> str:
    return f"notify[{index}] ({urls[index].partition(':')[0]})"


async def deliver(url: str, message: Message) -> str | None:
    """Why the message was not delivered, or None if it was."""
    try:
        return await in_thread(_send, url, message, timeout=PATIENCE)
    except TimeoutError:
        return f"no answer within {PATIENCE:.0f} s"
    except Exception as error:  # its text may hold the URL
        return f"Apprise raised {type(error).__name__}"


def fault_in(url: str) -> str | None:
    """Sends nothing."""
    return None if _service(url) else _NOT_APPRISE


def _service(url: str) -> Any:
    import apprise  # it takes 0.2 s

    # Its log lines quote parts of a URL, and the daemon would print them.
    logging.getLogger("apprise").propagate = False
    # With a timeout of its own, it would send from a pool of threads that holds up the exit.
    asset = apprise.AppriseAsset(
        app_id="Reaper", async_mode=False, interpret_emojis=False, service_timeout=0
    )
    service = apprise.Apprise(asset=asset)
    # In a list, or it would be split where a second URL seems to begin.
    return service if service.add([url]) else None


def _send(url: str, message: Message) -> str | None:
    if not (service := _service(url)):
        return _NOT_APPRISE
    with service.notify(message.body, message.title, body_format="text") as result:
        if result:
            return None
        cause = next((str(entry.message) for entry in result.logs()), "it was refused")
    for piece in sorted(re.findall(r"[\w.%+-]{6,}", url.partition(":")[2]), key=len, reverse=True):
        cause = cause.replace(piece, "***")
    return cause.rstrip(".")[:200]
