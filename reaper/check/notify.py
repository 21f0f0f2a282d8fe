"""Checks a root's notification URLs, and sends a trial message through each if asked."""

from reaper.check.findings import Checklist
from reaper.config.notify import OWNER, address
from reaper.config.settings import Root
from reaper.warnings import messages
from reaper.warnings.delivery import NOT_APPRISE, deliver, is_valid
from reaper.warnings.notifier import label


async def check_notify(root: Root, checklist: Checklist, trial_owner: str | None) -> None:
    """With `trial_owner`, a message is sent, and that owner stands for `{owner}`."""
    for index, url in enumerate(root.notify):
        name = label(root.notify, index)
        if not is_valid(url):
            checklist.add("notify", "failed", f"{name}: {NOT_APPRISE}")
        elif trial_owner is None:
            checklist.add("notify", "ok", f"{name} is valid; --send-trial tries it")
        elif OWNER in url and not address(url, trial_owner):
            detail = f'"{trial_owner}" does not fit the place of {OWNER}. Give --trial-owner'
            checklist.add("notify", "failed", f"{name}: {detail}")
        else:
            owner = trial_owner if OWNER in url else ""
            failure, missed = await deliver(url, messages.trial(root), owner)
            if failure:
                detail = f"{name} did not take a trial message: {failure.cause}"
                checklist.add("notify", "failed", detail)
            else:
                whom = owner and f" for {owner}"
                checklist.add("notify", "ok", f"{name} took a trial message{whom}")
            for cause in missed:
                checklist.add("notify", "warning", f"an address in {name} got no mail: {cause}")
    if root.notify and all(OWNER in url for url in root.notify):
        if root.warn_before is not None:
            loss = "the runs of owners who are unknown or have left are never deleted"
        else:
            loss = "only the trash is told of" if root.trash_for else "nothing is sent"
            loss += " without warn_before"
        checklist.add("notify", "warning", f"every URL has {OWNER}, so {loss}")
