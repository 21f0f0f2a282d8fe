"""Bucket lifecycle rules that delete under a root. They go by object, and heed no pin."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from reaper.check.findings import Checklist
from reaper.config.settings import Root
from reaper.errors import StoreError
from reaper.stores.base import Store
from reaper.util.units import format_duration, plural
from reaper.util.urls import scheme_of

if TYPE_CHECKING:
    from reaper.stores.gcs.store import GCSStore
    from reaper.stores.s3.store import S3Store

DAY = 86400
_GCS_NONCURRENT = {"numNewerVersions", "daysSinceNoncurrentTime", "noncurrentTimeBefore"}
_GCS_CUSTOM_TIME = {"daysSinceCustomTime", "customTimeBefore"}


@dataclass(frozen=True)
class Expiry:
    """A rule that deletes current objects, or old versions."""

    name: str
    prefixes: list[str]
    days: int | None  # None if it goes by something other than age
    marked_only: bool  # whether it takes only objects that someone tagged or dated for it

    def reaches(self, folder: str) -> bool:
        return any(folder.startswith(p) or p.startswith(folder) for p in self.prefixes)


async def check_lifecycle(root: Root, store: Store, checklist: Checklist) -> None:
    if scheme_of(root.url) == "s3":
        rules = await _s3_rules(cast("S3Store", store))
        expiries, of_old = _s3_expiries(rules), _s3_expiries_of_old(rules)
    else:
        bucket = await cast("GCSStore", store).describe()
        rules = bucket.get("lifecycle", {}).get("rule", [])
        expiries, of_old = _gcs_expiries(rules), _gcs_expiries_of_old(rules)
    for expiry in of_old if root.trash_for else ():
        if expiry.reaches(store.prefix) and (expiry.days or 0) * DAY < (root.trash_for or 0):
            when = f" after {plural(expiry.days, 'day')}" if expiry.days else ""
            checklist.add(
                "lifecycle",
                "warning",
                f"{expiry.name} deletes old versions{when}, so a run may leave the trash before "
                "trash_for is over, and cannot be restored. Lengthen the rule, or remove it",
            )
    lifetimes = [rule.lifetime for rule in root.rules if rule.lifetime is not None]
    longest = max([root.min_age, *lifetimes])
    reaching = [expiry for expiry in expiries if expiry.reaches(store.prefix)]
    for expiry in reaching:
        some = "marked objects" if expiry.marked_only else "objects"
        when = "by date or kind" if expiry.days is None else f"after {plural(expiry.days, 'day')}"
        does = f"{expiry.name} deletes {some} {when}"
        remedy = "Remove it, or narrow it to another prefix"
        if expiry.marked_only or (expiry.days or 0) * DAY > longest:
            checklist.add("lifecycle", "warning", f"{does}, even in pinned or live runs. {remedy}")
        else:
            keeps = f"Reaper keeps runs for up to {format_duration(longest)}"
            checklist.add("lifecycle", "failed", f"{does}, and {keeps}. {remedy}")
    if not reaching and not checklist.has("warning", "lifecycle"):
        checklist.add("lifecycle", "ok", "no rule deletes current objects here")


async def _s3_rules(store: "S3Store") -> list[dict[str, Any]]:
    try:
        return list((await store.call("get_bucket_lifecycle_configuration")).get("Rules", []))
    except StoreError as error:
        if str(error).startswith(("NoSuchLifecycleConfiguration", "404")):  # Garage gives no code
            return []
        raise


def _s3_expiries(rules: list[dict[str, Any]]) -> Iterator[Expiry]:
    for number, rule in enumerate(rules, 1):
        expiration = rule.get("Expiration", {})
        if rule.get("Status") == "Enabled" and expiration.keys() & {"Days", "Date"}:
            yield _s3_expiry(number, rule, expiration.get("Days"))


def _s3_expiries_of_old(rules: list[dict[str, Any]]) -> Iterator[Expiry]:
    for number, rule in enumerate(rules, 1):
        if rule.get("Status") == "Enabled" and (old := rule.get("NoncurrentVersionExpiration")):
            yield _s3_expiry(number, rule, old.get("NoncurrentDays"))


def _s3_expiry(number: int, rule: dict[str, Any], days: int | None) -> Expiry:
    # The prefix has three possible homes: the rule, its filter, or the filter's And.
    terms = rule | rule.get("Filter", {}) | rule.get("Filter", {}).get("And", {})
    name = f'rule "{rule["ID"]}"' if rule.get("ID") else f"rule {number}"
    tagged = bool(terms.get("Tag") or terms.get("Tags"))
    return Expiry(name, [terms.get("Prefix", "")], days, tagged)


def _gcs_expiries(rules: list[dict[str, Any]]) -> Iterator[Expiry]:
    for number, rule in enumerate(rules, 1):
        terms = rule.get("condition", {})
        noncurrent = terms.get("isLive") is False or any(map(terms.get, _GCS_NONCURRENT))
        if rule.get("action", {}).get("type") == "Delete" and not noncurrent:
            dated = bool(terms.keys() & _GCS_CUSTOM_TIME)
            prefixes = terms.get("matchesPrefix") or [""]
            yield Expiry(f"rule {number}", prefixes, terms.get("age"), dated)


def _gcs_expiries_of_old(rules: list[dict[str, Any]]) -> Iterator[Expiry]:
    """`age` counts from an object's write, so it says nothing of its time in the trash."""
    for number, rule in enumerate(rules, 1):
        terms = rule.get("condition", {})
        if rule.get("action", {}).get("type") == "Delete" and terms.get("isLive") is not True:
            prefixes = terms.get("matchesPrefix") or [""]
            yield Expiry(f"rule {number}", prefixes, terms.get("daysSinceNoncurrentTime"), False)
