"""What `sweep --emergency` changes around a sweep. `policy/emergency.py` chooses what goes."""

from reaper.config.settings import Config, Root
from reaper.errors import ConfigError
from reaper.policy.emergency import Emergency
from reaper.sweep.results import Refused
from reaper.trash.records import TrashedRun
from reaper.trash.stage import TrashStage


def with_budgets(config: Config) -> Config:
    """Only the roots that can be in an emergency. Raises ConfigError if there is none."""
    if roots := tuple(root for root in config.roots if any(not b.per for b in root.budgets)):
        return config.model_copy(update={"roots": roots})
    raise ConfigError(
        "--emergency needs a budget for the whole root, which says how much to free. Add one to "
        'the configuration, as budget = { high = "90%", low = "80%" }'
    )


def skipping_trash(root: Root) -> Root:
    """A bucket's trash is its old versions, so there they must go too."""
    purges = root.purge_versions or bool(root.trash_for and not root.is_on_disk)
    return root.model_copy(update={"trash_for": None, "purge_versions": purges})


def require_own_trash(trash: TrashStage) -> None:
    """Or else runs would go in its place. Raises Refused."""
    if trash.problems or any(record.runs and not record.is_own for record in trash.records):
        why = trash.problems[0] if trash.problems else "another user's sweep filled it"
        raise Refused(
            f"--emergency must empty the trash of {trash.root.location} first, and cannot: {why}. "
            "Run it as the user who sweeps"
        )


async def offer_trash(emergency: Emergency, trash: TrashStage) -> list[TrashedRun]:
    """Tell the emergency which runs in the trash nothing protects, and return them."""
    runs = trash.oldest_first()
    kept = {v.run.path for v in await trash.protected(trash.select(runs)) if not v.deletes}
    runs = [run for run in runs if run.path not in kept]
    emergency.may_empty = [run.as_run() for run in runs]
    return runs
