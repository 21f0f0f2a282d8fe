"""What S3 and GCS share: a flat, sorted key space that is read in pages."""

import resource
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from email.utils import parsedate_to_datetime
from functools import lru_cache
from itertools import pairwise

from reaper.errors import Denied
from reaper.stores.base import Store, StoreSettings
from reaper.stores.entries import Entries, Listing, Sink
from reaper.stores.hidden import BareMarkers
from reaper.stores.levels import read_level
from reaper.stores.limiter import RequestLimiter
from reaper.stores.listing import PAGE_SIZE, Landmarks, Page, next_page
from reaper.stores.walk import SplitWalk
from reaper.util.tasks import each
from reaper.util.urls import canonical, scheme_of, split_bucket

AT_ONCE = 128


class BucketStore(Store):
    ordered = True  # whether listings are sorted and can start after any key

    def __init__(self, url: str, settings: StoreSettings) -> None:
        self.bucket, path = split_bucket(canonical(url))
        at_once, rate = _at_once(settings.roots), settings.max_requests_per_second
        limiter = RequestLimiter(at_once, rate, shares_connections=True)
        super().__init__(f"{scheme_of(url)}://{self.bucket}", path and path + "/", limiter)
        self._settings = settings
        if rate:  # each key counts, so a second's worth at most
            self.batch_size = max(1, min(self.batch_size, int(rate)))
        self._landmarks: dict[str, Landmarks] = defaultdict(Landmarks)  # by the view's prefix

    @abstractmethod
    async def page(
        self, prefix: str, after: str, token: str, one_level: bool, limit: int = PAGE_SIZE
    ) -> Page:
        """One page of the keys that start with `prefix`: from `token`, or else past `after`."""

    async def exists(self) -> bool:
        page = await next_page(self, "", one_level=True, limit=10)
        return not self.prefix or page.last is not None

    async def _level(self, prefix: str) -> Listing:
        pages: list[Page] = []

        async def keep(page: Page) -> None:
            pages.append(page)

        await read_level(self, prefix, keep)
        files = Entries.of([row for page in pages for row in page.files.rows()])
        return Listing(files, sorted(folder for page in pages for folder in page.folders))

    async def walk(self, prefixes: Sequence[str], sink: Sink) -> None:
        walk = SplitWalk(self, markers := BareMarkers(sink), self._landmarks[self.prefix])
        await walk.run(prefixes, self._settings.is_undivided)
        await markers.report_hidden(self)

    async def shows(self, key: str) -> bool:
        """An object can hide a folder of its name, and Swift's listings lag behind its writes."""

        async def lists(step: tuple[Store, str]) -> bool:
            view, name = step
            try:
                files, folders = await view.level(name.removesuffix("/"))
            except Denied:  # it lies above the caller's own prefix
                return True
            return name in files.keys or name in folders

        views = [self, *self.above()]
        names = [key, *(inner.prefix[len(outer.prefix) :] for inner, outer in pairwise(views))]
        return all(await each(lists, zip(views, names, strict=True), 8))

    def saw_date(self, header: str | None) -> None:
        if header and (stamp := _parse_date(header)):
            self.clock.saw(stamp)


def _at_once(roots: int) -> int:
    """Of reads and deletes, and again of writes. All roots take half of the descriptors."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return AT_ONCE if files == resource.RLIM_INFINITY else max(2, min(AT_ONCE, files // 4 // roots))


@lru_cache(maxsize=4)
def _parse_date(header: str) -> float | None:
    try:
        return parsedate_to_datetime(header).timestamp()
    except ValueError:
        return None
