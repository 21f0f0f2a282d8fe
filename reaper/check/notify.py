"""Checks a root's notification URLs, and sends a trial message through each if asked."""

from reaper.check.findings import Checklist
from reaper.config.notify import OWNER, address
from reaper.config.settings import Root
from reaper.warnings import messages
from reaper.warnings.delivery import deliver, fault_in, label


async def check_notify(root: Root, checklist: Checklist, trial_owner: str | None) -> None:
    """With `trial_owner`, a message is sent, and that owner stands for `{owner}`."""
    for index, url in enumerate(root.notify):
        name = label(root.notify, index)
        if fault := fault_in(_filled(url, "owner") or _filled(url, "owner@example.org") or url):
            checklist.add("notify", "failed", f"{name}: {fault}")
        elif trial_owner is None:
            checklist.add("notify", "ok", f"{name} is valid; --send-trial tries it")
        elif not (target := _filled(url, trial_owner)):
            detail = f'"{trial_owner}" does not fit the place of {OWNER}. Give --trial-owner'
            checklist.add("notify", "failed", f"{name}: {detail}")
        elif cause := await deliver(target, messages.trial(root)):
            checklist.add("notify", "failed", f"{name} did not take a trial message: {cause}")
        else:
            whom = f" for {trial_owner}" if OWNER in url else ""
            checklist.add("notify", "ok", f"{name} took a trial message{whom}")
    if root.notify and all(OWNER in url for url in root.notify):
        loss = "runs of unknown owners are never deleted"
        loss = "nothing is sent without warn_before" if root.warn_before is None else loss
        checklist.add("notify", "warning", f"every URL has {OWNER}, so {loss}")


def _filled(url: str, owner: str) -> str | None:
    return address(url, owner) if OWNER in url else url
