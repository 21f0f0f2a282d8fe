"""Judges one run, and reads no more of its root than the verdict depends on."""

from dataclasses import dataclass

from reaper.config.settings import Root
from reaper.errors import ConfigError, StoreError
from reaper.model.names import TEMPORARY, is_pin
from reaper.model.runs import Run
from reaper.model.verdicts import Verdict
from reaper.scanner.scan import Scanner
from reaper.stores.base import Store
from reaper.stores.entries import Entries
from reaper.stores.parts import HasVersions
from reaper.sweep.assessment import Assessment
from reaper.sweep.opening import RootCache, open_scanner
from reaper.sweep.records import read_records
from reaper.sweep.scope import Mode, Scope
from reaper.util.urls import join
from reaper.views.published import PublishedView


@dataclass(frozen=True)
class Explanation:
    root: Root
    now: float
    verdict: Verdict
    newest_key: str | None  # relative to the root


async def explain(root: Root, path: str) -> Explanation | None:
    """The run at or around `path`, or None if nothing is there. Raises ConfigError or Doubt."""
    async with open_scanner(root, RootCache(root), Scope()) as scanner:
        if root.is_on_disk and not await scanner.store.exists():
            return None
        folder = "/".join(path.split("/")[: scanner.layout.deepest]) + "/"
        newest = scanner.watch = _Newest()
        alone = root.model_copy(update={"budget": None, "max_per_sweep": None})
        verdict, assessment = await _judge(path, alone, scanner, Scope(under=folder))
        if verdict:
            run, newest.folder = verdict.run, verdict.run.place.folder
            if assessment.linked.has_set_aside or _depends_on_limits(verdict, root, assessment.now):
                verdict, assessment = await _judge(path, root, scanner, Scope())
            elif verdict.reason == "keep_last":
                context = Scope(under=run.place.group and run.place.group + "/")
                verdict, assessment = await _judge(path, alone, scanner, context)
            elif verdict.reason in ("too_young", "not_expired") and not run.measured:
                whole = Scope(under=folder, measure=True)  # its newest write dates it
                verdict, assessment = await _judge(path, alone, scanner, whole)
        if verdict is None:
            await _require_absent(root, scanner, path, assessment.summary.problems)
            return None
    return Explanation(root, assessment.now, verdict, newest.key_in(verdict.run))


async def explain_published(view: PublishedView, path: str) -> Explanation | None:
    """The same for a user who may be able to read only their own part of the root."""
    root, folder = view.root, path + "/"
    async with view.open([folder]) as scanner:
        newest = scanner.watch = _Newest()
        verdicts, assessment = await view.judge(scanner, [folder])
        if not (verdict := _around(path, verdicts)):
            await _require_absent(root, scanner, path, assessment.summary.problems)
            return None
        key = newest.key_in(verdict.run)
        if verdict.reason == "keep_last" and (group := verdict.run.place.group):
            verdicts, assessment = await view.judge(scanner, [group + "/"])
    return Explanation(root, assessment.now, _around(path, verdicts) or verdict, key)


def _around(path: str, verdicts: list[Verdict]) -> Verdict | None:
    return next((v for v in verdicts if (path + "/").startswith(v.run.place.folder)), None)


async def _judge(
    path: str, root: Root, scanner: Scanner, scope: Scope
) -> tuple[Verdict | None, Assessment]:
    """The verdict that a sweep within `scope` gives to the run at or around `path`."""
    assessment = Assessment(
        root, scanner, scope, await read_records(root, scanner, scope, Mode.LOOK)
    )
    found = await assessment.judge_all(lambda run: (path + "/").startswith(run.place.folder))
    return _around(path, found), assessment


def _depends_on_limits(verdict: Verdict, root: Root, now: float) -> bool:
    if verdict.reason in ("expired", "keep_last"):
        return root.max_per_sweep is not None
    return bool(root.budgets) and verdict.is_evictable(now)


async def _require_absent(root: Root, scanner: Scanner, path: str, problems: list[str]) -> None:
    for problem in problems:
        raise StoreError(problem)
    files, folders = await scanner.store.level(path)
    # With versioning, MinIO goes on listing a folder that holds nothing any more.
    if path in files.keys or (path + "/" in folders and await _exists(scanner.store, path + "/")):
        raise ConfigError(
            f'{join(root.location, path)} is not a run under the layout "{root.layout}". '
            "Name one that `reaper du ROOT` lists, or give the sweep's --layout"
        )


async def _exists(store: Store, folder: str) -> bool:
    if not isinstance(store, HasVersions):
        return True
    files, folders = await store.level(folder)
    for inner in () if files.keys else folders:
        if await _exists(store, inner):
            return True
    return bool(files.keys)


class _Newest:
    """Watches listings for the key in a folder that was written last, pins aside."""

    def __init__(self) -> None:
        self.folder, self.key, self.time = "", "", 0.0

    def key_in(self, run: Run) -> str | None:
        is_its_newest = self.time == run.written and self.key.startswith(run.place.folder)
        return self.key if is_its_newest else None

    def __call__(self, entries: Entries) -> None:
        for key, time in zip(entries.keys, entries.times, strict=True):
            if time > self.time and key.startswith(self.folder):
                names = key.split("/")
                if not any(map(is_pin, names)) and not names[-1].startswith(TEMPORARY):
                    self.key, self.time = key, time
