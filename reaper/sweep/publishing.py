"""`publish`: what a real sweep leaves in the root for `status`, `explain` and `pin` to read."""

import os
from contextlib import suppress

from reaper.config.published import encode_policy
from reaper.errors import Doubt, NoRoom
from reaper.markers.published import MAX_POLICY_BYTES, NameTaken, find_policy, read_own, withdraw
from reaper.model.names import POLICY, PUBLISHED
from reaper.model.reports import RootReport
from reaper.stores.base import Store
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
    if found.is_for_caller and found.root.url != store.url:
        with suppress(OSError):
            if store.owners.is_own(os.stat(store.url).st_uid):
                return
    raise Refused(
        f"{store.url} is cleared by the rules in {join(found.root.url, POLICY)}, which its users "
        "rely on. Sweep it with --config and the file that holds those rules, or give --dry-run"
    )


async def publish(assessment: Assessment, scope: Scope, report: RootReport) -> None:
    """Once the deletions are done, since a full disk may then have room."""
    root, store = assessment.root, assessment.scanner.store
    if scope.filters:
        return  # a plan's rules may be older than those of the configuration
    try:
        if root.publishes:
            await _write_policy(store, encode_policy(root), report.notes)
        elif assessment.summary.is_published and POLICY in await withdraw(store, PUBLISHED):
            report.notes.append(f"Removed {PUBLISHED}*, since publish is off.")
    except NoRoom as error:
        report.notes.append(f"`reaper status` may be out of date: {error}.")
    except Doubt as error:
        report.problems.append(f"cannot bring the published rules up to date: {error}")


async def _write_policy(store: Store, text: bytes, notes: list[str]) -> None:
    try:
        if await read_own(store, POLICY, MAX_POLICY_BYTES) != text:
            await store.write(POLICY, text)
    except NameTaken:
        notes.append(f"Cannot publish {POLICY}: a folder has its name. Remove that.")
    me = store.owners.sweeper
    if me is not None and not store.owners.is_in_charge(me, store.url):
        notes.append(
            f"Users' commands ignore {POLICY}, since any user could have written it. Make "
            f"{name_of_uid(me)} the owner of the root, or sweep as a system user."
        )
