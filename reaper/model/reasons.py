"""The one table of reasons: every word that explains a verdict, and what it means."""

from typing import Literal, NamedTuple, get_args

Reason = Literal[
    "unreadable",
    "pinned",
    "held",
    "alive",
    "in_use",
    "referenced",
    "moved",
    "too_young",
    "expired",
    "not_expired",
    "keep_last",
    "kept_by_rule",
    "no_rule",
    "over_budget",
    "deferred",
    "warned",
    "unwarned",
    "paused",
    "no_trash",
    "changed",
    "gone",
    "stopped",
    "unfinished",
    "emptied",
]
# What a sweep then did with the run. The audit log has two more, of warnings and of restores.
Outcome = Literal["deleted", "trashed", "would_delete", "kept", "failed", "damaged"]
LOGGED_OUTCOMES = (*get_args(Outcome), "warned", "restored")
# Only "goes" deletes. The report's page filters and colours by these.
Group = Literal["goes", "due", "waits", "kept", "protected", "unreadable"]


class Meaning(NamedTuple):
    group: Group
    title: str  # for a cell of a table
    why: str  # a clause about the run
    goes: str = "in a later sweep, if it is due then"  # where no date can be given
    voids_warning: bool = False  # its owner then has reason to think that the run is safe


REASONS: dict[Reason, Meaning] = {
    # Protections, in the order in which they are looked for
    "unreadable": Meaning(
        "unreadable",
        "Unreadable",
        "something that concerns it cannot be read",
        "not while it cannot be read",
    ),
    "pinned": Meaning(
        "protected", "Pinned", "a pin keeps it", "not until it is unpinned", voids_warning=True
    ),
    "held": Meaning(
        "protected",
        "Held for a time",
        "it is part of something larger, or a user's marker keeps it within max_hold",
        "not while it is part of a dataset, a repository or installed software",
        voids_warning=True,
    ),
    "alive": Meaning(
        "protected", "Alive", "its program still runs", "not while it is alive", voids_warning=True
    ),
    "in_use": Meaning(
        "protected",
        "In use",
        "a process or a job uses it",
        "not while it is in use",
        voids_warning=True,
    ),
    "referenced": Meaning(
        "protected",
        "Referenced",
        "a reference set or a link points into it",
        "not while a reference set or a link points into it",
        voids_warning=True,
    ),
    "moved": Meaning(
        "protected",
        "Moved or copied",
        "it was copied or moved here, so it is taken for a result",
        "not unless it is reopened here",
        voids_warning=True,
    ),
    "too_young": Meaning("waits", "Too young", "it is younger than min_age", voids_warning=True),
    # Rules and limits
    "expired": Meaning("goes", "Expired", "it is older than its rule allows"),
    "not_expired": Meaning(
        "waits", "Not due yet", "it is younger than its rule allows", "never, without a budget"
    ),
    "keep_last": Meaning(
        "kept",
        "Among the newest",
        "it is among the newest runs that its rule keeps",
        "once newer runs take its place",
        voids_warning=True,
    ),
    "kept_by_rule": Meaning(
        "kept",
        "Kept by a rule",
        "its rule says to keep it",
        "never, under these rules",
        voids_warning=True,
    ),
    "no_rule": Meaning(
        "kept",
        "No rule matches",
        "no rule matches it",
        "never, under these rules",
        voids_warning=True,
    ),
    "over_budget": Meaning("goes", "Over budget", "it is among the oldest that a budget may take"),
    "deferred": Meaning(
        "due",
        "Due, but deferred",
        "it is due, but older runs fill max_per_sweep, or one that links into it must go first",
        "in a later sweep, once the runs ahead of it have gone",
    ),
    "warned": Meaning("due", "Due, owner warned", "it is due, and its owner has time to answer"),
    "unwarned": Meaning(
        "due",
        "Due, not yet warned",
        "it is due, but its owner has not been warned",
        "once its owner has been warned, and has had time to answer",
    ),
    # What happens during a sweep
    "paused": Meaning(
        "due",
        "Due, but paused",
        "it is due, but deletion is paused here",
        "once deletion is no longer paused",
    ),
    "no_trash": Meaning(
        "due",
        "Due, but no trash",
        "it is due, but trash_for is set and this store has no trash",
        "not while this store has no trash",
    ),
    "changed": Meaning("kept", "Changed", "it changed before it could be deleted"),
    "gone": Meaning("kept", "Gone", "it is no longer there", "it has gone", voids_warning=True),
    "stopped": Meaning("due", "Due, sweep stopped", "the sweep was stopped before it got there"),
    "unfinished": Meaning("goes", "Partly deleted", "its deletion was cut off, so it is not whole"),
    "emptied": Meaning("goes", "Emptied", "its time in the trash is over"),
}
DELETING = frozenset(reason for reason, meaning in REASONS.items() if meaning.group == "goes")
