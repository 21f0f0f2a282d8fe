"""`publish`: what a real sweep leaves in the root for `status`, `explain` and `pin` to read."""

import os
from contextlib import suppress

from reaper.config.published import encode_policy
from reaper.errors import Doubt, NoRoom
from reaper.markers.deadlines import (
    MAX_DEADLINES_BYTES,
    deadlines_key,
    encode_deadlines,
    fingerprint,
    parse_deadlines,
)
from reaper.markers.published import find_policy
from reaper.model.names import POLICY, PUBLISHED, WARNED
from reaper.model.reports import RootReport
from reaper.model.results import RunResult
from reaper.model.verdicts import Deadline
from reaper.policy.waiting import deadline_of
from reaper.stores.base import Store
from reaper.stores.parts import IsFilesystem
from reaper.sweep.assessment import Assessment
from reaper.sweep.results import Refused
from reaper.sweep.scope import Scope
from reaper.util.urls import join
from reaper.util.users import name_of_uid


async def refuse_if_published(store: Store) -> None:
    """For a sweep by flags, which cannot keep what published rules have promised to users.

    Users may still sweep a directory of their own in such a root. Raises Refused or Doubt.
    """
    if not (found := (await find_policy(store)).found):
        return
    if found.author not in (None, me := os.geteuid()) and me and found.root.url != store.url:
        with suppress(OSError):
            if os.stat(store.url).st_uid == me:
                return
    raise Refused(
        f"{store.url} is cleared by the rules in {join(found.root.url, POLICY)}, which its users "
        "rely on. Sweep it with --config and the file that holds those rules, or give --dry-run"
    )


class Publisher:
    def __init__(self, assessment: Assessment, store: Store, scope: Scope) -> None:
        self._assessment, self._root = assessment, assessment.root
        self._store, self._scope = store, scope
        self._notes: list[str] = []
        self._deadlines: dict[str, Deadline] = {}
        if self._root.publishes and isinstance(store, IsFilesystem):
            store.private = (WARNED,)  # they name everyone's runs, and users no longer need them

    def see(self, result: RunResult) -> None:
        """Call with each run's result."""
        records = self._assessment.warnings
        if not (records and self._root.publishes) or result.outcome in ("deleted", "trashed"):
            return
        if deadline := deadline_of(result.verdict, records.standing.get(result.path)):
            self._deadlines[fingerprint(result.verdict.run)] = deadline

    async def finish(self, report: RootReport) -> None:
        """Once the deletions are done, since a full disk may then have room."""
        try:
            if self._root.publishes:
                await self._publish()
            elif self._assessment.summary.is_published and not self._scope.filters:
                await self._withdraw()
        except NoRoom as error:
            self._notes.append(f"`reaper status` may be out of date: {error}.")
        except Doubt as error:
            report.problems.append(f"cannot bring the published rules up to date: {error}")
        report.notes += self._notes

    async def _publish(self) -> None:
        store, key = self._store, deadlines_key(self._scope.shard_name)
        own = await self._own_files()
        old = {k: await store.read(k, MAX_DEADLINES_BYTES) for k in (POLICY, key) if k in own}
        # A plan's rules may be older than those of the configuration.
        new = {} if self._scope.filters else {POLICY: encode_policy(self._root)}
        if self._root.warn_before is not None:
            unseen = {} if self._assessment.saw_every_run else parse_deadlines(old.get(key))
            new[key] = encode_deadlines(unseen | self._deadlines)
        for name, data in new.items():
            if data != old.get(name):
                await self._write(name, data)
        me = store.owners.sweeper
        if me is not None and not store.owners.is_in_charge(me, store.url):
            self._notes.append(
                f"Users' commands ignore {POLICY}, since any user could have written it. Make "
                f"{name_of_uid(me)} the owner of the root, or sweep as a system user."
            )

    async def _write(self, key: str, data: bytes) -> None:
        # One user's folder of this name must not fail every sweep.
        if key + "/" in (await self._store.level(key)).folders:
            self._notes.append(f"Cannot publish {key}: a folder has its name. Remove that.")
        else:
            await self._store.write(key, data)

    async def _withdraw(self) -> None:
        for key in await self._own_files():
            await self._store.remove(key)
            if key == POLICY:
                self._notes.append(f"Removed {PUBLISHED}*, since publish is off.")

    async def _own_files(self) -> list[str]:
        own, _ = self._store.owners.split((await self._store.level(PUBLISHED)).files)
        return [entry.key for entry in own]
