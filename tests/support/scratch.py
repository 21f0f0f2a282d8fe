"""A cluster's scratch under config/scratch.toml: real users, their runs, and their evasions."""

import os
import time
import tomllib
from pathlib import Path

from tests.support.accounts import SERVICE, Accounts
from tests.support.commands import write_config
from tests.support.evasions import EVASIONS, plant, plant_in_root
from tests.support.programs import CHECKOUT

WAIT = 2  # seconds, for a week of warning or of trash
AGE = 8  # seconds, for 30 days or 90. A sweep must start within this long of the latest writes
HOG, KEEPER = "hog", "keeper"
MEGABYTE = b"x" * 2**20
# Any heartbeat lasts five minutes, and no setting shortens that.
# A forged trash inside a directory goes apart from the rest, and so at another time.
TRIED = [name for name in EVASIONS if "heartbeat" not in name and name != "trash inside the run"]


class Scratch:
    """Each worker has as many runs that are still written to as runs that are not.

    The hog is over budget, root has pinned the keeper's run, and each evader tries one evasion.
    """

    def __init__(self, folder, mail, workers, runs, files, *, with_evasions=True):
        self.workers = [f"user{n:03}" for n in range(workers)]
        self.evaders = {f"evader{n:02}": name for n, name in enumerate(TRIED)}
        self.evaders = self.evaders if with_evasions else {}
        self.accounts = Accounts(folder, [*self.workers, *self.evaders, HOG, KEEPER])
        self.root, self._mail, self._files = Path(folder, "scratch"), mail, files
        self.root.mkdir()
        self.root.chmod(0o1777)
        self.old = {f"{user}/old-{n}" for user in self.workers for n in range(runs // 2)}
        self.busy = {f"{user}/busy-{n}" for user in self.workers for n in range(runs // 2)}
        self.hoarded = [f"{HOG}/run-{n}" for n in range(3)]  # the oldest first
        self.kept = f"{KEEPER}/run"
        for path in [*self.old, *self.busy, self.kept]:
            self._fill(path)
        # Space for two of the hog's runs, and for all of anyone else's.
        self._run_megabytes = 4 + runs // 8
        for path in self.hoarded:
            (self.root / path).mkdir(parents=True)
            (self.root / path / "data").write_bytes(MEGABYTE * self._run_megabytes)
        for user in self.evaders:
            (self.root / user).mkdir()
        for home in self.root.iterdir():
            home.chmod(0o700)
            self.accounts.give(home.name, home)
        for path in self.hoarded:
            time.sleep(0.02)
            os.utime(self.root / path / "data")
        self.evading = {
            f"{user}/{plant(name, self.root / user).name}" for user, name in self.evaders.items()
        }
        if with_evasions:
            plant_in_root(self.root, self.accounts.uids["evader00"])
        (self.root / self.kept / ".reaper-keep").touch()
        self.built = time.time()

    def _fill(self, path):
        os.makedirs(directory := self.root / path / "chunks")
        descriptor = os.open(directory, os.O_RDONLY)
        for chunk in range(self._files):
            os.close(os.open(str(chunk), os.O_CREAT | os.O_WRONLY, dir_fd=descriptor))
        os.close(descriptor)

    def sample(self, *shortened):
        """The sample for this site, with its waits shortened, and the named ages too."""
        settings = tomllib.loads((CHECKOUT / "config/scratch.toml").read_text())
        (root,), (rule,) = settings["roots"], settings["roots"][0]["rules"]
        notify = [url.replace(url.partition("&")[0], self._mail.start) for url in root["notify"]]
        root |= {"url": str(self.root), "notify": notify, "min_age": "0s"}
        root |= {"warn_before": f"{WAIT}s", "trash_for": f"{WAIT}s"}
        each_owner, whole_disk = root["budget"]
        each_owner |= dict.fromkeys(("high", "low"), f"{2.5 * self._run_megabytes}MiB")
        whole_disk |= {"high": "100%", "low": "100%"}  # the test does not own the disk
        rule["evict_after"] = "0s"
        for table in (root, rule):
            table |= {key: f"{AGE}s" for key in shortened if key in table}
        return root

    def sweep_command(self, root, *flags):
        """Just before it, users write to their busy runs."""
        time.sleep(max(0, self.built + AGE - time.time()))
        settings = {"audit_log": str(self.accounts.state / "audit.jsonl"), "roots": [root]}
        config = write_config(self.accounts.folder / "reaper.toml", settings)
        config.chmod(0o600)
        for path in self.busy:
            os.utime(self.root / path / "chunks/0")
        return self.accounts.command(SERVICE, "sweep", "--config", config, *flags)

    def present(self):
        """The runs that are in place."""
        every = {*self.old, *self.busy, *self.hoarded, *self.evading, self.kept}
        return {path for path in every if (self.root / path).is_dir()}

    def leftovers(self):
        """The directories in users' own that are none of the runs in place, such as the trash."""
        found = {str(path.relative_to(self.root)) for path in self.root.glob("[!.]*/*/")}
        return {path for path in found if (self.root / path).is_dir()} - self.present()

    def warned(self):
        """The text of each user's warning since the last call."""
        mails, self._mail.mails = self._mail.mails, []
        mails = [(to, mail) for to, mail in mails if "will delete" in mail["Subject"]]
        to_users = [(to.partition("@")[0], mail) for (to,), mail in mails if "admins@" not in to]
        assert len(dict(to_users)) == len(to_users)
        return {user: mail.get_content() for user, mail in to_users}


def owners(paths):
    return {path.partition("/")[0] for path in paths}
