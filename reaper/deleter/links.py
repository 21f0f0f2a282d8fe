"""The last look at the links in the root, before a wave deletes."""

from reaper.errors import Doubt
from reaper.model.verdicts import Verdict
from reaper.policy.links import unless_linked, unsearched
from reaper.scanner.scan import Scanner


async def unless_linked_now(scanner: Scanner, verdicts: list[Verdict]) -> list[Verdict]:
    """Every link that is still there counts, but for those in the runs among these that go."""
    going = {v.run.path: v for v in verdicts if v.deletes}
    if not (going and scanner.links.are_searched):
        return verdicts
    runs = [verdict.run for verdict in going.values()]
    try:
        index = await scanner.links.look(must_be_new=any(run.linkers for run in runs))
        found = await scanner.links.into(runs, index, scanner.store.clock.now())
        linked = [pair for pair in zip(going.values(), found, strict=True) if pair[1]]
        fresh = unless_linked(linked, going)
    except Doubt as doubt:
        fresh = [unsearched(verdict, str(doubt)) for verdict in going.values()]
    kept = {verdict.run.path: verdict for verdict in fresh if not verdict.deletes}
    return [kept.get(verdict.run.path, verdict) for verdict in verdicts]
