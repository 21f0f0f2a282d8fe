"""`publish`: what a real sweep leaves in the root for `status`, `explain` and `pin` to read."""

import os
from contextlib import suppress

from reaper.config.published import encode_policy
from reaper.errors import Doubt, NoRoom
from reaper.markers.published import MAX_POLICY_BYTES, find_policy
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
    if found.author not in (None, me := os.geteuid()) and me and found.root.url != store.url:
        with suppress(OSError):
            if os.stat(store.url).st_uid == me:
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
        elif assessment.summary.is_published:
            await _withdraw(store, report.notes)
    except NoRoom as error:
        report.notes.append(f"`reaper status` may be out of date: {error}.")
    except Doubt as error:
        report.problems.append(f"cannot bring the published rules up to date: {error}")


async def _write_policy(store: Store, text: bytes, notes: list[str]) -> None:
    listing = await store.level(POLICY)
    is_own = any(entry.key == POLICY for entry in store.owners.split(listing.files)[0])
    if POLICY + "/" in listing.folders:  # one user's folder must not fail every sweep
        notes.append(f"Cannot publish {POLICY}: a folder has its name. Remove that.")
    elif not is_own or await store.read(POLICY, MAX_POLICY_BYTES) != text:
        await store.write(POLICY, text)
    me = store.owners.sweeper
    if me is not None and not store.owners.is_in_charge(me, store.url):
        notes.append(
            f"Users' commands ignore {POLICY}, since any user could have written it. Make "
            f"{name_of_uid(me)} the owner of the root, or sweep as a system user."
        )


async def _withdraw(store: Store, notes: list[str]) -> None:
    for entry in store.owners.split((await store.level(PUBLISHED)).files)[0]:
        await store.remove(entry.key)
        if entry.key == POLICY:
            notes.append(f"Removed {PUBLISHED}*, since publish is off.")
