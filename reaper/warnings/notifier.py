"""Sends a message to the right ones of a root's URLs, and gives up on a service that is down."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from reaper.config.notify import OWNER, address, is_mail
from reaper.model.runs import Run
from reaper.policy.waiting import is_nameless
from reaper.warnings import delivery
from reaper.warnings.delivery import Failure, Fault, Message

ADMINISTRATOR = ""  # as a recipient: the URLs without {owner}


class Notifier:
    """One root's `notify`, for one sweep. A URL is named by its place, since it is a secret."""

    def __init__(self, urls: Sequence[str]) -> None:
        self._urls = urls
        self.has_administrator = any(OWNER not in url for url in urls)
        self._nameless: set[str] = set()
        self._wasted: dict[int, float] = defaultdict(float)  # seconds, since its last answer
        self._failed: Counter[int] = Counter()
        self._causes: dict[int, str] = {}
        self._missed: dict[int, str] = {}

    def owners(self, run: Run) -> tuple[str, ...]:
        """Call it with each run before its owners are sent anything."""
        if is_nameless(run):
            self._nameless.add(run.owners[0])
        return run.owners

    def reaches(self, recipient: str) -> bool:
        return bool(self._urls_of(recipient))

    def _urls_of(self, recipient: str) -> list[int]:
        def fits(url: str) -> bool:
            return OWNER in url and bool(address(url, recipient)) if recipient else OWNER not in url

        return [index for index, url in enumerate(self._urls) if fits(url)]

    async def send(self, message: Message, recipient: str = ADMINISTRATOR) -> Failure | None:
        """None if any URL took it. That an owner is unknown is left for the caller to report."""
        failures = [await self._try(i, message, recipient) for i in self._urls_of(recipient)]
        return min(filter(None, failures)) if all(failures) else None

    async def _try(self, index: int, message: Message, recipient: str) -> Failure | None:
        url, is_uid = self._urls[index], recipient in self._nameless
        no_account = Failure(Fault.NOT_FOUND, "no account has this uid")
        if is_uid and is_mail(url):
            return no_account  # a relay would take the mail, and nobody would get it
        if self._wasted[index] >= delivery.PATIENCE:
            self._failed[index] += 1
            return Failure(Fault.DOWN, self._causes[index])
        started = time.monotonic()
        failure, missed = await delivery.deliver(url, message, recipient)
        is_answered = not failure or failure.fault >= Fault.REFUSED
        self._wasted[index] = 0 if is_answered else self._wasted[index] + time.monotonic() - started
        if missed:
            self._missed.setdefault(index, missed[0])
        if failure and not (recipient and failure.fault >= Fault.NOT_FOUND):
            self._failed[index] += 1
            self._causes.setdefault(index, f"to {recipient}: " * bool(recipient) + failure.cause)
        return failure

    def problems(self) -> list[str]:
        return [
            f"{label(self._urls, index)} did not take {count:,} of its messages "
            f"({self._causes[index]}). `reaper check --send-trial` tries it"
            for index, count in self._failed.items()
        ]

    def notes(self) -> list[str]:
        return [
            f"One of the addresses in {label(self._urls, index)} got no mail: {cause}."
            for index, cause in self._missed.items()
        ]


def label(urls: Sequence[str], index: int) -> str:
    return f"notify[{index}] ({urls[index].partition(':')[0]})"
