"""What a whole site policy costs."""

import os
import tempfile
import time

from bench.timing import show, timed, verdict
from tests.support.receivers import Mailbox
from tests.support.scratch import AGE, TRIED, WAIT, Scratch, owners

USERS, RUNS, FILES = 200, 10, 1_000_000


def scratch(peers, users=USERS, files=FILES):
    """config/scratch.toml on 200 real users and 1,000,000 files, half of them due (needs root)"""
    workers = users - len(TRIED) - 2

    def build(folder, mail, **more):
        site = Scratch(folder, mail, workers, RUNS, -(-files // (workers * RUNS)), **more)
        os.sync()
        return site

    with tempfile.TemporaryDirectory(dir="/tmp") as folder, Mailbox() as mail:
        site = build(folder, mail, with_evasions=False)  # they would stop this sweep
        sample = site.sample()
        plain = {"url": sample["url"], "layout": "{user}/{compute_id}", "min_age": "0s"}

        def by_age(name, age):
            return show(name, timed(site.sweep_command(plain | {"rules": [{"older_than": age}]})))

        base = by_age("an age rule, deleting", f"{AGE}s")
        assert site.present() == site.busy | {site.kept}
        by_age("an age rule, nothing due", "30d")

    with tempfile.TemporaryDirectory(dir="/tmp") as folder, Mailbox() as mail:
        site = build(folder, mail)
        everything, root = site.present(), site.sample("older_than", "max_hold")
        staying = site.busy | {site.kept}

        def sweep(name, root):
            time.sleep(WAIT)
            return show(name, timed(site.sweep_command(root))).seconds

        seconds = [sweep("the sample, warning", root)]
        assert (site.present(), set(site.warned())) == (everything, owners(everything - staying))
        asking = site.accounts.command(user := site.workers[0], "status", site.root, "--json")
        show("one user's status", timed(asking))
        told = site.accounts.run(user, "status", site.root, "--json").json["runs"]
        assert {r["path"] for r in told if r["warned"]} == {p for p in site.old if user in p}
        seconds.append(sweep("the sample, trashing", root))
        assert (site.present(), len(site.leftovers())) == (staying, len(everything - staying))
        seconds.append(sweep("the sample, emptying", root))
        assert (site.present(), site.leftovers(), site.warned()) == (staying, set(), {})
        sweep("the sample, nothing due", site.sample())
    ratio = max(seconds) / base.seconds
    verdict(f"its slowest sweep takes {ratio:.2f} times as long, of at most 1.5", ratio <= 1.5)
