"""Lists everything under some prefixes of a bucket, through many requests side by side.

Pages of one listing follow one another, at about 10,000 keys a second. So a folder that outlasts
its first page is split into its sub-folders, and small neighbouring folders share a page.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from reaper.errors import StoreError
from reaper.model.names import MARKER_PREFIX
from reaper.stores.entries import Entries, Sink
from reaper.stores.levels import END, read_level
from reaper.stores.listing import PAGE_SIZE, Landmarks, Page, Pager, is_past, next_page
from reaper.util.paths import TOP, common_start, end_of, folders_above, parent_of
from reaper.util.tasks import task_group

FEW = 3  # so many prefixes are listed each alone
MOST_PARTS = 32
FILL = 0.9  # of a page, for a group of prefixes that should fit on one


@dataclass
class _Progress:
    """How far a listing has come."""

    last: str = ""
    # For each folder that `last` lies in, the key that came just before that folder.
    before: dict[str, str] = field(default_factory=dict)
    ascending: bool = True  # if not, `last` says nothing, and only plain paging is safe

    def advance(self, page: Page) -> None:
        if keys := page.files.keys:
            self.ascending &= page.came_sorted and keys[0] >= self.last
            self.before = {
                folder: keys[index - 1]
                if (index := bisect_left(keys, folder))
                else self.before.get(folder, self.last)
                for folder in folders_above(keys[-1])
            }
            self.last = keys[-1]


class SplitWalk:
    _tasks: asyncio.TaskGroup

    def __init__(self, pager: Pager, sink: Sink, landmarks: Landmarks) -> None:
        self._pager, self._sink, self._landmarks = pager, sink, landmarks

    async def run(
        self, prefixes: Sequence[str], is_undivided: Callable[[str], bool] | None
    ) -> None:
        """With `is_undivided`, a page is shared only within the folders for which that holds."""
        async with task_group() as self._tasks:
            if not is_undivided:
                return self._together(sorted(prefixes))
            for folder, group in groupby(sorted(prefixes), parent_of):
                neighbours = list(group)
                if self._pager.ordered and len(neighbours) > 1 and is_undivided(folder):
                    self._tasks.create_task(self._shared_page(neighbours))
                else:
                    self._apart(neighbours)

    def _apart(self, prefixes: list[str]) -> None:
        for prefix in prefixes:
            is_folder = self._pager.ordered and prefix[-1:] in ("", "/")
            self._tasks.create_task(self._folder(prefix) if is_folder else self._level(prefix))

    def _together(self, prefixes: list[str]) -> None:
        if self._pager.ordered and len(prefixes) > FEW:
            self._tasks.create_task(self._group(prefixes))
        else:
            self._apart(prefixes)

    def _divide(self, prefixes: list[str], on_a_page: float) -> None:
        """List sorted prefixes in groups that fill a page each, or a whole number of pages."""
        size = int(FILL * on_a_page) + 1
        size *= len(prefixes) // (size * MOST_PARTS) + 1
        for start in range(0, len(prefixes), size):
            self._together(prefixes[start : start + size])

    async def _group(self, prefixes: list[str]) -> None:
        """List the first prefix alone. That shows their size, and gives a key to go on from."""
        if not prefixes[0].endswith("/"):
            return await self._shared_page(prefixes)
        first, *rest = prefixes
        try:
            page = await self._page(first)
        except StoreError as error:
            self._sink.fail(first, str(error))
            return self._divide(rest, 1)
        self._tasks.create_task(self._folder(first, page=page))
        size = len(page.files.keys)
        if page.token or FILL * size * len(rest) > PAGE_SIZE:
            self._divide(rest, 1 if page.token else PAGE_SIZE / size)
        else:
            await self._shared_page(rest)

    async def _shared_page(
        self, prefixes: list[str], *, from_landmark: bool = True, limit: int = PAGE_SIZE
    ) -> None:
        """Read one page across several prefixes, and divide those that it does not cover."""
        common = common_start(prefixes[0], prefixes[-1])
        after = self._landmarks.before(prefixes[0])
        after = after if from_landmark and after.startswith(common) else ""
        try:
            page = await self._page(
                folders_above(common)[-1] if after else common, after, limit=limit
            )
        except StoreError:
            # Rights may be given for each prefix alone; if not, each then reports its own error.
            return self._apart(prefixes)
        if page.token and not page.came_sorted:
            return self._apart(prefixes)
        whole, rest = (
            (prefixes, []) if not (page.token or after) else _covered(prefixes, after, page)
        )
        spanned = self._add(page.files, whole)
        if len(rest) <= FEW:
            self._apart(rest)
        elif not page.token:  # after a start key, the end of a listing proves nothing
            await self._shared_page(rest, from_landmark=False)
        else:
            self._go_on(rest, page, len(whole), spanned)

    def _go_on(self, rest: list[str], page: Page, covered: int, spanned: int) -> None:
        """Divide the prefixes that a full page left out. It covered some, with so many keys."""
        share = spanned / max(1, len(page.files.keys))
        if not covered:
            self._apart(rest[:1])
            self._divide(rest[1:], len(rest) / 2)
        elif share < 0.5 and (page.last or "") < rest[0]:  # a gap, of which there may be more
            self._divide(rest, max(covered, len(rest) / 8))
        elif spanned > 2 * Landmarks.SPACING and (groups := self._landmarks.pages(rest)):
            for group, limit in groups:
                if len(group) > FEW:
                    self._tasks.create_task(self._shared_page(group, limit=limit))
                else:
                    self._apart(group)
        else:
            self._divide(rest, covered * max(1, FILL / max(share, 0.001)))

    def _add(self, files: Entries, prefixes: list[str]) -> int:
        """Give the sink the files under these prefixes, in as few pieces as possible. Returns how
        far into `files` they reach."""
        keys, first, end = files.keys, 0, 0
        for prefix in prefixes:
            if end < len(keys) and keys[end] < prefix:
                self._sink.add(files.cut(first, end))
                first = end = bisect_left(keys, prefix, end)
            if end < len(keys) and keys[end].startswith(prefix):
                end = bisect_left(keys, end_of(prefix), end)
        self._sink.add(files.cut(first, end))
        return end

    async def _folder(self, folder: str, page: Page | None = None) -> None:
        """Page through a folder until it is worth splitting. `page` is its first, if known."""
        progress = _Progress()
        try:
            page = page or await self._page(folder)
            self._sink.add(page.files)
            while page.token:
                progress.advance(page)
                if progress.ascending:
                    declined = await self._declined(folder, progress.last)
                    if declined or self._pager.limiter.has_room:
                        return self._split(folder, progress, declined)
                page = await self._page(folder, token=page.token)
                self._sink.add(page.files)
        except StoreError as error:
            self._sink.fail(folder, str(error))

    async def _declined(self, top: str, key: str) -> str | None:
        """The outermost folder around `key` whose rest the sink declines, once past its markers."""
        for folder in folders_above(key):
            past_markers = len(folder) >= len(top) and key > folder + MARKER_PREFIX + TOP
            if folder and past_markers and not await self._sink.wants(folder):
                return folder
        return None

    def _split(self, top: str, progress: _Progress, declined: str | None) -> None:
        """Go on at once in each folder that the listing has begun, down to the `declined` one."""
        last, before = progress.last, progress.before
        begun = [folder for folder in before if len(folder) >= len(top)]
        for folder, inner in pairwise([*begun, ""]):
            if folder == declined:
                return
            if inner:
                self._tasks.create_task(self._level(folder, done=before[inner], begun=inner))
            else:
                start = last if last != folder else ""
                self._tasks.create_task(self._level(folder, done=last, after=start))

    async def _level(self, prefix: str, done: str = "", begun: str = "", after: str = "") -> None:
        """List a level and all below it, but for the names up to `done` and the folder `begun`."""

        async def descend(page: Page) -> None:
            page = page.between(done + "\0", END) if done else page
            self._sink.add(page.files)
            self._together([f for f in page.folders if f != begun and await self._sink.wants(f)])

        try:
            await read_level(self._pager, prefix, descend, after)
        except StoreError as error:
            self._sink.fail(prefix, str(error))

    async def _page(
        self, prefix: str, after: str = "", token: str = "", limit: int = PAGE_SIZE
    ) -> Page:
        page = await next_page(self._pager, prefix, after, token, limit=limit)
        self._landmarks.saw(page.files.keys)
        return page


def _covered(prefixes: list[str], after: str, page: Page) -> tuple[list[str], list[str]]:
    """The prefixes that lie wholly between `after` and the page's last key, and the others."""
    last = page.last or ""
    whole, rest = list[str](), list[str]()
    for prefix in prefixes:
        is_whole = (
            prefix < last
            and _is_clear_of(last, prefix)
            and (not after or _is_clear_of(prefix, after))
        )
        (whole if is_whole else rest).append(prefix)
    return whole, rest


def _is_clear_of(name: str, prefix: str) -> bool:
    """Whether `name` is listed after everything that starts with `prefix`."""
    return is_past(name, prefix) and not name.startswith(prefix)
