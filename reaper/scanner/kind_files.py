"""Reads what a run's kind names: the files that give its state, and its siblings."""

from collections.abc import Mapping
from functools import partial

from reaper.errors import Doubt, NotAFile
from reaper.kinds.catalog import Kinds
from reaper.kinds.kind import Kind
from reaper.model.runs import Run, State
from reaper.scanner.recount import count
from reaper.scanner.signs import beside
from reaper.stores.base import Store
from reaper.util.tasks import Once

MAX_STATE_BYTES = 4096


class KindFiles:
    """As of one listing."""

    def __init__(self, store: Store, kinds: Kinds) -> None:
        self._store, self._kinds = store, kinds
        self._last_writes: dict[tuple[str, str], Once[float]] = {}

    async def add_to(self, run: Run) -> None:
        """Raises Doubt."""
        if not (kind := self._kinds.table_of(run.kind, run.path)):
            return
        run.holds_results = kind.holds_results
        run.ended_as = await self._state(kind, run.path)
        used = 0.0
        for file in kind.siblings:
            view, key = self._find(kind, file, run.path)
            files = await view.files([key])
            used = max([used, *files.times, *(files.reads or ())])
        for start in kind.aged_with:
            view, prefix = self._find(kind, start, run.path)
            look = Once(partial(_last_write, view, prefix))
            used = max(used, await self._last_writes.setdefault((view.url, prefix), look).get())
        if used > run.newest > 0:  # it counts as a read does
            run.newest_write, run.newest, run.newest_mtime = run.written, used, None

    def _find(self, kind: Kind, file: str, path: str) -> tuple[Store, str]:
        return beside(self._store, path + "/", kind.fill(file, self._kinds.whole_path(path)))

    async def _state(self, kind: Kind, path: str) -> State | None:
        texts: dict[str, str | None] = {}
        tests: Mapping[State, Mapping[str, str]] = {
            "succeeded": kind.succeeded,
            "failed": kind.failed,
        }
        for state, test in tests.items():
            if (file := test.get("file")) and file not in texts:
                texts[file] = await _text(*self._find(kind, file, path))
            if file and (text := texts[file]) is not None and _fits(text, test):
                return state
        return None


def _fits(text: str, test: Mapping[str, str]) -> bool:
    if "not_text" in test:
        return text not in ("", test["not_text"].strip())  # an empty file is yet to be written
    return text == test.get("text", text).strip()


async def _text(store: Store, key: str) -> str | None:
    try:
        data = await store.read(key, MAX_STATE_BYTES)
    except NotAFile:
        return None
    return None if data is None else data.decode(errors="replace").strip()


async def _last_write(store: Store, prefix: str) -> float:
    """Of everything that starts with `prefix`. Raises Doubt."""
    folders = [prefix] if prefix.endswith("/") else (await store.level(prefix)).folders
    tallies = (await count(store, folders, afresh=False)).values()
    if why := next((tally.doubt for tally in tallies if tally.doubt), None):
        raise Doubt(why)
    return max((tally.newest for tally in tallies), default=0)
