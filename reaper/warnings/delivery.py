"""Delivers one message to one URL through Apprise, and says what came of it."""

import logging
import re
from enum import IntEnum, auto
from typing import Any, NamedTuple

from reaper.config.notify import address, is_mail
from reaper.util.threads import in_thread

PATIENCE = 90.0  # seconds for one message
NOT_APPRISE = "Apprise does not accept this URL. Compare it with Apprise's page for the service"
# Apprise gives a server's answer only in its log.
_SMTP_ANSWER = re.compile(r"\((\d{3}), b['\"](.*?)['\"][,)]")
_RECIPIENT_REFUSED = re.compile(r"Socket Exception: \{")
_HTTP_ANSWER = re.compile(r"error=(\d{3})")
_NO_MAILBOX = re.compile(r"5\.1\.(?:[0136]|10)\b|5\.2\.1\b|5\.4\.1 recipient", re.I)
_OTHER_CAUSE = re.compile(r"\d\.\d+\.\d|relay|auth|sender|spam|block|quota|full", re.I)
_APOSTROPHE, _IN_ITS_PLACE = re.compile(r"(?<=\w)(?:'|%27)(?=\w)"), "-0apostrophe0-"


class Message(NamedTuple):
    title: str
    body: str


class Fault(IntEnum):
    """The later ones say more about the recipient, and less about the service."""

    SILENT = auto()  # no answer came, so the message may have arrived
    DOWN = auto()
    REFUSED = auto()
    NOT_FOUND = auto()  # the recipient is not known now, which an outage can cause too
    GONE = auto()  # the mail server says that there is no such mailbox


class Failure(NamedTuple):
    fault: Fault
    cause: str


class Receipt(NamedTuple):
    failure: Failure | None = None  # None if the message was delivered
    missed: tuple[str, ...] = ()  # why each other address of a delivered mail did not get it


async def deliver(url: str, message: Message, owner: str = "") -> Receipt:
    """`owner` must fit `url`. A mail counts once the owner has it, or without one, anyone."""
    filled = address(url, owner) or url
    try:
        if not is_mail(url):
            return Receipt(await in_thread(_send, filled, message, timeout=PATIENCE))
        everyone = await in_thread(_mailboxes, filled)
        others = await in_thread(_mailboxes, _for_nobody(url)) if owner else []
    except Exception as error:
        return Receipt(_failure_of(error))
    # Apprise calls a mail failed if any one address is refused, so each gets its own.
    needed = [mailbox for mailbox in everyone if mailbox not in others] or everyone
    failures = [await _mail(filled, message, mailbox) for mailbox in needed]
    if all(failures):
        return Receipt(min(filter(None, failures), default=Failure(Fault.DOWN, NOT_APPRISE)))
    failures += [await _mail(filled, message, one) for one in everyone if one not in needed]
    return Receipt(None, tuple(failure.cause for failure in failures if failure))


def is_valid(url: str) -> bool:
    """Sends nothing."""
    return bool(_service(_for_nobody(url)))


def _for_nobody(url: str) -> str:
    return address(url, "no-such-owner") or address(url, "no-such-owner@example.org") or url


async def _mail(url: str, message: Message, mailbox: str) -> Failure | None:
    try:
        return await in_thread(_send, url, message, mailbox, timeout=PATIENCE)
    except Exception as error:
        return _failure_of(error)


def _failure_of(error: Exception) -> Failure:
    if isinstance(error, TimeoutError):
        return Failure(Fault.SILENT, f"no answer within {PATIENCE:.0f} s")
    return Failure(Fault.DOWN, f"Apprise raised {type(error).__name__}")  # its text may be secret


def _mailboxes(url: str) -> list[str]:
    """Apprise would read o'neil@example.org as neil@example.org."""
    if not (service := _service(_APOSTROPHE.sub(_IN_ITS_PLACE, url))):
        return []
    mail = service[0]
    found = [*(mailbox for _, mailbox in mail.targets), *sorted(mail.cc | mail.bcc)]
    return [mailbox.replace(_IN_ITS_PLACE, "'") for mailbox in dict.fromkeys(found)]


def _service(url: str) -> Any:
    import apprise  # it takes 0.2 s

    # Its log lines quote parts of a URL, and the daemon would print them.
    logger = logging.getLogger("apprise")
    logger.propagate = False
    logger.setLevel(logging.DEBUG)
    asset = apprise.AppriseAsset(
        app_id="Reaper",
        async_mode=False,
        interpret_emojis=False,
        service_timeout=0,  # or it would send from a pool of threads that holds up the exit
        http_redirects=False,  # or a login page would count as a delivery
    )
    service = apprise.Apprise(asset=asset)
    # In a list, or it would be split where a second URL seems to begin.
    return service if service.add([url]) else None


def _send(url: str, message: Message, mailbox: str | None = None) -> Failure | None:
    from apprise import OverflowMode

    if not (service := _service(url)):
        return Failure(Fault.DOWN, NOT_APPRISE)
    plugin = service[0]
    plugin.overflow_mode, plugin.optional = OverflowMode.SPLIT, False
    plugin.socket_read_timeout = 2 * PATIENCE  # a slow answer must not pass for a refusal
    if mailbox:
        plugin.targets, plugin.cc, plugin.bcc = [(False, mailbox)], set(), set()
        plugin.socket_connect_timeout = 2 * PATIENCE  # which mail uses for every answer
    sending = service.notify(
        message.body, message.title, body_format="text", log_level=logging.DEBUG
    )
    with sending as result:
        if result:
            return None
        fault, cause = _diagnose([(str(entry.level), entry.message) for entry in result.logs()])
    for piece in sorted(re.findall(r"[\w.%+-]{6,}", url.partition(":")[2]), key=len, reverse=True):
        cause = cause.replace(piece, "***")
    return Failure(fault, cause.rstrip(".")[:200])


def _diagnose(log: list[tuple[str, str]]) -> tuple[Fault, str]:
    for _, line in log:
        if line.startswith("Socket Exception") and (answer := _SMTP_ANSWER.search(line)):
            code, text = answer.groups()
            is_unknown = _NO_MAILBOX.match(text) or not _OTHER_CAUSE.search(text)
            is_gone = _RECIPIENT_REFUSED.match(line) and code in ("550", "551", "553")
            fault = Fault.GONE if is_gone and is_unknown else Fault.REFUSED
            return fault, f"the mail server answered {code} {text}"
    said = (line for level, line in log if level in ("WARNING", "ERROR"))
    cause = next(said, "it was refused")
    if not (answer := _HTTP_ANSWER.search(cause)):
        return Fault.DOWN, cause
    if answer[1].startswith("3"):
        return Fault.REFUSED, f"it redirects ({answer[1]}). Give the URL that takes the message"
    return Fault.NOT_FOUND if answer[1] in ("404", "410") else Fault.REFUSED, cause
