"""A run on disk is alive while the program that made it shows, in the way that its kind knows."""

from dataclasses import replace

from reaper.errors import Doubt
from reaper.evidence.witness import Witness
from reaper.kinds.catalog import SHIPPED
from reaper.kinds.life import LifeTest, life_test
from reaper.model.runs import Run
from reaper.stores.disk.cursor import Cursor, split
from reaper.util.threads import in_thread
from reaper.util.urls import scheme_of

WAIT_SECONDS = 30  # a look at a process can wait for ever on a dead mount


class Programs(Witness[dict[str, LifeTest]]):
    name = "programs"

    def concerns(self, run: Run) -> bool:
        return run.kind is not None and not scheme_of(self.root.url)

    async def observe(self) -> dict[str, LifeTest]:
        def look() -> dict[str, LifeTest]:
            return {name: test for name in self.root.kinds if (test := life_test(SHIPPED[name][0]))}

        try:
            return await in_thread(look, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise Doubt("cannot tell whether it lives: a process does not answer") from None

    def testify(self, seen: dict[str, LifeTest], run: Run) -> Run:
        if (test := seen.get(run.kind or "")) is None:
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
