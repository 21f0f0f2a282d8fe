"""A run on disk is alive while the program that made it shows, in the way that its kind knows."""

from dataclasses import replace

from reaper.config.settings import Root
from reaper.errors import Doubt
from reaper.evidence.witness import Witness
from reaper.kinds.host import Host
from reaper.kinds.kind import Kind
from reaper.kinds.life import LifeTest, life_test
from reaper.model.runs import Run
from reaper.stores.disk.cursor import Cursor, split
from reaper.util.threads import in_thread

WAIT_SECONDS = 30  # a look at a process can wait for ever on a dead mount


class Programs(Witness[dict[Kind, LifeTest]]):
    name = "programs"

    def __init__(self, root: Root) -> None:
        super().__init__(root)
        self._kinds = root.make_layout().kinds
        self._living = {kind.name for kind in self._kinds.tables if kind.alive}

    def concerns(self, run: Run) -> bool:
        return run.kind in self._living and self.root.is_on_disk

    async def observe(self) -> dict[Kind, LifeTest]:
        def look() -> dict[Kind, LifeTest]:
            host, top = Host(), self.root.location
            return {k: test for k in self._kinds.tables if (test := life_test(k, host, top))}

        try:
            return await in_thread(look, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise Doubt("cannot tell whether it lives: a process does not answer") from None

    def testify(self, seen: dict[Kind, LifeTest], run: Run) -> Run:
        kind = self._kinds.table_of(run.kind, run.path)
        if not (test := kind and seen.get(kind)):
            return run
        try:
            with Cursor((self.root.location, frozenset())) as cursor:
                sign = test(run, cursor.open(split(run.path)[0]))
        except FileNotFoundError:
            return run
        except OSError as error:
            raise Doubt(f"cannot tell whether it lives: {error}") from None
        return replace(run, job_alive=True, sign_of_life=sign) if sign else run

    async def check(self) -> None:
        return None
