"""Notification URLs. They are secrets, so no error here shows one."""

import re
from urllib.parse import quote

from reaper.util.text import plain, remember_secrets

OWNER = "{owner}"
_FIELD = re.compile(r"(?:\{|%7B)\s*(\w+)\s*(?:\}|%7D)", re.IGNORECASE)
_NAME = r"\w(?:[\w.+-]|(?<=\w)'(?=\w)){0,63}"
# Apprise's other services read o'neil@example.org as neil@example.org.
_TAKES_APOSTROPHES = ("mailto", "json", "form", "xml")
_OWNER = re.compile(rf"({_NAME})(?:@((?:[a-z0-9-]{{1,63}}\.){{1,8}}[a-z]{{2,63}}))?", re.I | re.A)


def clean_url(text: str) -> str:
    """An Apprise URL, with its one field spelled `{owner}`. Raises ValueError."""
    url = plain(text).strip()
    remember_secrets({"secret": url})
    if not (parts := re.match(r"[A-Za-z0-9]+://(?:[^/?]*@)?([^/?]*)", url)):
        raise ValueError('it is not a URL. Write one of Apprise\'s, as "mailto://HOST?to=ADDRESS"')
    for name in _FIELD.findall(url):
        if name.lower() != "owner":
            raise ValueError(f"{{{name}}} is not a field. The only one is {OWNER}")
    if _FIELD.search(parts[1]):
        raise ValueError(f"{OWNER} may not be part of the host. Put it in the path or in ?to=")
    return _FIELD.sub(OWNER, url)


def is_mail(url: str) -> bool:
    return url.lower().startswith(("mailto:", "mailtos:"))


def address(url: str, owner: str | None) -> str | None:
    """`url` with the owner filled in, or None unless the owner is what it expects there.

    An owner is users' text, and Apprise splits recipients even at an encoded comma.
    """
    if not (found := _OWNER.fullmatch(owner or "")):
        return None
    name, domain = found[1], found[2]
    if "'" in name and not url.lower().startswith(_TAKES_APOSTROPHES):
        return None
    if own := re.search(r"\{owner\}(?:@|%40)([\w.-]*)", url):
        if domain and domain.lower() != own[1].lower():
            return None
        return url.replace(OWNER, quote(name))
    if is_mail(url) and not domain:
        return None
    return url.replace(OWNER, quote(found[0], safe=""))
