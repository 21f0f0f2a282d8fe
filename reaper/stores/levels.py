"""Reads the files and folders directly in one folder of a bucket, in stretches side by side.

A stretch runs from one real name to another. Guessed keys only serve to find such names, so a
store that mishandles a guess costs time and nothing else.
"""

import asyncio
import re
import string
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import pairwise

from reaper.errors import StoreError
from reaper.stores.entries import Entries
from reaper.stores.listing import Page, Pager, is_past, next_page
from reaper.util.paths import TOP, common_start, end_of, folders_above
from reaper.util.tasks import task_group

Taker = Callable[[Page], Awaitable[None]]

PAGES_APART = 3  # a stretch reads up to a page past its end, so short ones are wasteful
END = TOP * 2  # past every name


async def read_level(pager: Pager, prefix: str, take: Taker, after: str = "") -> None:
    """Give `take` each name once that starts with `prefix` and lies no deeper, in any order.

    `after` is a file of this level that the store has returned, to start from.
    """
    folder = folders_above(prefix)[-1]
    if prefix == folder:
        return await _Level(pager, folder, take).read(after)
    if pager.ordered and not (page := await next_page(pager, prefix, one_level=True)).token:
        return await take(page)
    await _Level(pager, folder, lambda page: take(page.between(prefix, end_of(prefix)))).read("")


class _Level:
    _tasks: asyncio.TaskGroup

    def __init__(self, pager: Pager, folder: str, take: Taker) -> None:
        self._pager, self._folder, self._take = pager, folder, take
        self._seen: set[str] = set()

    async def read(self, after: str) -> None:
        async with task_group() as self._tasks:
            await self._stretch(after, END)

    async def _stretch(self, after: str, until: str) -> None:
        """The names past `after`, up to and including `until`."""
        token = ""
        while True:
            page = await next_page(self._pager, self._folder, after, token, one_level=True)
            await self._take(self._news(page, after, until))
            last, token = page.last or "", page.token
            if not token or (until != END and _reaches(page, until)):
                return
            if self._pager.ordered and page.came_sorted and self._pager.limiter.has_room:
                ends = [*await self._names_ahead(page.first, last, until), until]
                for start, end in pairwise(ends):
                    self._tasks.create_task(self._stretch(start, end))
                until = ends[0]

    def _news(self, page: Page, after: str, until: str) -> Page:
        """What no other stretch gives. `b.txt` may lie on either side of the folder `b/`."""
        low = after.removesuffix("/") + "\0" if after else ""
        files = page.between(low, until + "\0").files
        if after.endswith("/") or until.endswith("/"):
            files = Entries.of([row for row in files.rows() if row.key not in self._seen])
            self._seen.update(files.keys)
        folders = [folder for folder in page.folders if folder not in self._seen]
        self._seen.update(folders)
        return Page(files, folders, "")

    async def _names_ahead(self, first: str, last: str, until: str) -> list[str]:
        """Real names between `last` and `until`, in order, if `first` to `last` was a page."""
        found, low, high, apart = set(), first, last, PAGES_APART
        # The last guess leaves what the two names share. What it finds shows where to guess next.
        while guesses := [k for k in guess_keys(self._folder, low, high, apart) if k < until]:
            names = await asyncio.gather(*map(self._name_after, guesses))
            found.update(names)
            if not guesses[-1].endswith("~") or names[-1] <= guesses[-1]:
                break
            low, high, apart = high, names[-1], 1
        chain = [last]
        for name in sorted(found):
            if is_past(name, chain[-1]) and (until == END or is_past(until, name)):
                chain.append(name)
        return chain[1:]

    async def _name_after(self, guess: str) -> str:
        with suppress(StoreError):
            name = (await self._pager.page(self._folder, guess, "", True, 1)).first
            # A folder `b/` is safe to start after only if this shows that no `b-1` precedes it.
            return name if name.removesuffix("/") >= guess else ""
        return ""


def _reaches(page: Page, name: str) -> bool:
    return is_past(page.last or "", name) or name in page.folders or name in page.files.keys


def guess_keys(folder: str, first: str, last: str, apart: int) -> list[str]:
    """Keys past `last` that should lie `apart` times as far apart as `first` and `last` do."""
    depth = len(common_start(first, last))
    stem, before, now = last[:depth], first[depth : depth + 1], last[depth : depth + 1]
    if not now:
        return []
    words = re.findall(r"(?m)^[0-9a-z]{1,8}", f"{first[depth:]}\n{last[depth:]}")
    used = {now, *"".join(words)}
    alphabet = next((letters for letters in _ALPHABETS if used <= set(letters)), now)
    stride = apart * max(1, alphabet.index(now) - max(0, alphabet.find(before)))
    guesses = [stem + letter for letter in alphabet[alphabet.index(now) + stride :: stride]]
    return [*guesses, stem + "~"] if len(stem) > len(folder) else guesses


_ALPHABETS = (
    string.digits,
    string.digits + "abcdef",
    string.digits + string.ascii_lowercase,
    string.digits + string.ascii_uppercase + string.ascii_lowercase,
)
