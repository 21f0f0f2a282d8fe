"""Deletes one wave of runs under one notice. docs/architecture.md explains the five steps."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

from reaper.audit import AuditLog
from reaper.config import Root
from reaper.deleter.contexts import remove_empty_contexts
from reaper.deleter.erase import erase, find_obstacles
from reaper.deleter.lease import Lease
from reaper.deleter.remains import DAMAGED, Remains, find_remains
from reaper.deleter.spool import Spool
from reaper.errors import ReaperError, StoreError
from reaper.notices import Named, Notice
from reaper.policy import Verdict, protection
from reaper.results import Outcome, Result, run_record
from reaper.scanner.scan import Scanner
from reaper.tasks import each, to_its_end

WIND_UP_SECONDS = 3  # for the last writes of a wave that is told to stop


@dataclass
class Site:
    """What the waves of one root share."""

    root: Root
    scanner: Scanner
    audit: AuditLog
    advance: Callable[[int], None]
    results: list[Result]
    problems: list[str]


class Wave:
    def __init__(
        self, site: Site, name: str, verdicts: Sequence[Verdict], lapsed: Notice | None = None
    ) -> None:
        """With `lapsed`, the wave finishes the deletion that this notice began."""
        self._site, self._scanner, self._store = site, site.scanner, site.scanner.store
        self._lapsed = lapsed
        self._took_over = False
        self._open = {verdict.run.path: verdict for verdict in verdicts}  # no outcome yet
        self._results: list[Result] = []
        self._begun: set[str] = set()  # the runs that may be neither whole nor gone
        self._lease = Lease(self._store)
        named = (Named(v.run.path, v.run.place.context) for v in verdicts)
        self._notice = Notice(name, "checking", lapsed.runs if lapsed else tuple(named))

    async def run(self) -> None:
        """Leaves a result for every run. Raises AuditError."""
        url = self._site.root.location
        await self._site.audit.write("intent", (run_record(url, v) for v in self._open.values()))
        async with self._lease:
            try:
                await self._lease.write(self._notice)
                with Spool() as spool:
                    folders = await (self._resume(spool) if self._lapsed else self._recheck(spool))
                    if self._open:
                        await self._lease.write(self._naming(self._open))
                        await self._verify(await self._delete(spool, folders))
            except (ReaperError, OSError) as error:
                for verdict in list(self._open.values()):
                    self._settle(verdict, "failed", str(error))
            finally:
                for path, verdict in list(self._open.items()):
                    if path in self._begun:
                        self._settle(verdict, "failed", "the sweep stopped; a later one finishes")
                    else:
                        self._settle(verdict.because("stopped"), "kept")
                await to_its_end(self._wind_up(), WIND_UP_SECONDS)

    async def _recheck(self, spool: Spool) -> dict[str, str]:
        """Step 2. Returns the path of the run that each spooled folder belongs to."""
        verdicts = list(self._open.values())
        runs = await self._scanner.look_again([v.run.place for v in verdicts], spool.add)
        now = self._store.now()
        for verdict, run in zip(verdicts, runs, strict=True):
            fresh = replace(verdict, run=run, state=run.state(now))
            if found := protection(run, self._site.root, now):
                self._settle(fresh.because(*found), "kept")
            elif not run.is_unchanged_from(verdict.run) or fresh.state != verdict.state:
                detail = "it changed after the scan" if run.newest else "something else removed it"
                self._settle(fresh.because("changed", detail), "kept")
            elif now - run.newest < _age_needed(verdict):
                # Only the notice shows the clock of a network filesystem, which may be behind.
                self._settle(fresh.because("not_expired", "by the store's clock"), "kept")
            elif run.paused:
                self._settle(fresh.because("paused"), "kept")
        named = (Named(run.path, run.place.context, run.newest, run.data_objects) for run in runs)
        self._notice = replace(self._notice, runs=tuple(named))
        folders = {path + "/": path for path in self._open}
        for folder, why in (await find_obstacles(self._store, spool, folders)).items():
            self._settle(self._open[folders.pop(folder)], "failed", f"{why}, so it is untouched")
        return folders

    async def _resume(self, spool: Spool) -> dict[str, str]:
        """Step 2 of a recovery, in which no pin saves a run that has lost something."""
        assert self._lapsed
        if await self._store.read(self._lapsed.key, 0) is None:
            for verdict in list(self._open.values()):
                self._settle(verdict.because("changed", "another sweep took it over"), "kept")
            return {}
        self._took_over, self._begun = True, set(self._open)
        remains = await find_remains(self._scanner, self._notice, spool.add)
        for left in remains:
            verdict = self._open[left.named.path]
            if left.doubt:
                self._settle(verdict, "failed", left.doubt)
            elif left.is_untouched:
                self._settle(verdict.because("changed", "its deletion never began"), "kept")
            elif left.is_damaged:
                await self._give_back(left)
        return {left.folder: left.named.path for left in remains if left.named.path in self._open}

    async def _delete(self, spool: Spool, folders: dict[str, str]) -> dict[str, str]:
        """Step 4. Returns why for each run that failed."""
        store, guard = self._store, self._lease.check
        self._begun |= set(self._open)
        if store.hides and not self._lapsed:
            now_at = await self._hide(folders)
        else:
            now_at = {folder: folder for folder in folders}
        failed = await erase(store, spool, now_at, guard, self._site.advance)
        emptied = {home: folder for folder, home in now_at.items() if folder not in failed}
        stuck = await store.prune(list(emptied), guard)
        failed |= {emptied[home]: why for home, why in stuck.items()}
        return {folders[folder]: why for folder, why in failed.items()}

    async def _hide(self, folders: dict[str, str]) -> dict[str, str]:
        """Rename the runs' folders. Returns where each is now, less those that kept their name."""
        now_at = {folder: self._notice.hidden(path) for folder, path in folders.items()}
        refused = await self._store.rename(now_at, self._lease.check)
        # A rename that is sent twice, as NFS may do, can fail although the first took effect.
        tallies = await self._scanner.count([now_at[folder] for folder in refused])
        for folder, why in refused.items():
            hidden, verdict = tallies[now_at[folder]], self._open[folders[folder]]
            if hidden.doubt:
                self._settle(verdict, "failed", why)
            elif hidden.exists:
                continue
            else:
                self._begun.remove(verdict.run.path)
                self._settle(verdict, "failed", f"{why}, so it is untouched")
            del now_at[folder]
        return now_at

    async def _verify(self, failed: dict[str, str]) -> None:
        """Step 5: a run is deleted only once a listing shows nothing but markers in it."""

        async def verify(left: Remains) -> None:
            path = left.named.path
            why = failed.get(path) or left.doubt
            if not why and left.is_damaged:
                return await self._give_back(left)
            if not why and left.inside.data_objects:
                why = "some of its objects are still there after they were deleted"
            try:
                if not why:
                    await self._clear_traces(left)
            except StoreError as error:
                why = str(error)
            self._settle(self._open[path], "failed" if why else "deleted", why)

        await each(verify, await find_remains(self._scanner, self._naming(self._open)), 32)
        gone = (result.verdict.run for result in self._results if result.outcome == "deleted")
        purge = self._site.root.purge_versions
        always = purge or self._store.keeps_folders
        contexts = {run.place.context for run in gone if run.context_lingers or always} - {""}
        try:
            await remove_empty_contexts(self._store, contexts, self._lease.check, purge=purge)
        except StoreError as error:
            self._site.problems.append(f"cannot remove an empty context: {error}")

    async def _clear_traces(self, left: Remains) -> None:
        store, guard = self._store, self._lease.check
        if self._site.root.purge_versions:
            await store.purge(left.folder, guard)
        if store.hides and (left.inside.is_entry or left.inside.markers):
            # A pin that came too late went along to the hidden name, where nobody would find it.
            late = [entry.key for entry in left.inside.markers if not entry.key.endswith("/")]
            stuck = await store.delete_all(late, guard) or await store.prune([left.folder], guard)
            if stuck:
                raise StoreError(next(iter(stuck.values())))

    async def _give_back(self, left: Remains) -> None:
        """Stop deleting a run that has new data, and leave none of it under a hidden name."""
        path, hidden = left.named.path, left.folder
        if self._store.hides:
            for name in (path + "/", f"{path}.damaged-{hidden[-9:]}"):
                if not (stuck := await self._store.rename({hidden: name}, self._lease.check)):
                    break
            else:
                return self._settle(self._open[path], "failed", stuck[hidden])
        self._settle(self._open[path], "damaged", DAMAGED)

    async def _wind_up(self) -> None:
        """Record the outcomes, then leave a notice only for the runs that are not finished."""
        self._site.results += self._results
        url = self._site.root.location
        await self._site.audit.write("outcome", (result.record(url) for result in self._results))
        try:
            if self._begun:
                await self._lease.write(self._naming(self._begun))
            if self._lapsed and self._took_over:
                await self._store.remove(self._lapsed.key)
            if not self._begun:
                await self._lease.withdraw()
        except StoreError as error:
            self._site.problems.append(f"cannot update the notice {self._notice.key}: {error}")

    def _naming(self, paths: Container[str]) -> Notice:
        runs = tuple(named for named in self._notice.runs if named.path in paths)
        return Notice(self._notice.name, "deleting", runs)

    def _settle(self, verdict: Verdict, outcome: Outcome, error: str | None = None) -> None:
        del self._open[verdict.run.path]
        if outcome != "failed":
            self._begun.discard(verdict.run.path)
        self._results.append(Result(verdict, outcome, error))


def _age_needed(verdict: Verdict) -> float:
    if not (rule := verdict.rule):
        return 0
    return (rule.evict_after if verdict.reason == "over_budget" else rule.lifetime) or 0
