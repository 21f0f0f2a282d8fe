"""The S3 servers that take several steps to set up: Ceph and Garage, each on loopback."""

import os
import subprocess
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from tests.support.hermetic import ACCESS_KEY, REGION, SECRET_KEY
from tests.support.programs import LOOPBACK, Process, free_port, require
from tests.support.servers import Server


class _Administered(Server):
    def run(self, program: str, *arguments: object) -> str:
        command = [require(program), *map(str, arguments)]
        env = os.environ | self._env
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr
        return done.stdout


class Garage(_Administered):
    """It keeps no versions, and has no policies."""

    credentials = "GK" + "1" * 24, "2" * 64  # it takes no other form

    def __init__(self, folder: Path) -> None:
        port, rpc = free_port(), free_port()
        (config := folder / "garage.toml").write_text(
            f"""
            metadata_dir = "{folder}/meta"
            data_dir = "{folder}/data"
            db_engine = "lmdb"
            replication_factor = 1
            rpc_bind_addr = "{LOOPBACK}:{rpc}"
            rpc_public_addr = "{LOOPBACK}:{rpc}"
            rpc_secret = "{"1" * 64}"
            [s3_api]
            s3_region = "{REGION}"
            api_bind_addr = "{LOOPBACK}:{port}"
            """
        )
        env = {"GARAGE_CONFIG_FILE": str(config), "RUST_LOG": "warn"}
        super().__init__([require("garage"), "server"], port, env)

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self.start())
            node = self.run("garage", "node", "id", "-q")[:16]
            self.run("garage", "layout", "assign", "-z", "one", "-c", "1G", node)
            self.run("garage", "layout", "apply", "--version", "1")
            self.run("garage", "key", "import", "--yes", "-n", "test", *self.credentials)
            self.run("garage", "key", "allow", "--create-bucket", "test")
            on_failure.pop_all()
        return self


class Ceph(_Administered):
    """A monitor, a disk in memory and a gateway. No manager runs, so there is no telemetry."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._monitor, self._id = folder, free_port(), uuid.uuid4()
        self._parts, port = ExitStack(), free_port()
        settings = {
            "fsid": self._id,
            "mon host": f"v2:{LOOPBACK}:{self._monitor}",
            **dict.fromkeys(("public addr", "cluster addr"), LOOPBACK),
            **{f"auth {part} required": "none" for part in ("cluster", "service", "client")},
            **{f"{part} data": folder / part for part in ("mon", "osd", "rgw")},
            **dict.fromkeys(("run dir", "crash dir"), folder),
            **dict.fromkeys(("osd pool default pg num", "osd pool default pgp num"), 4),
            "ms bind msgr1": "false",
            "ms mon client mode": "crc",
            "admin socket": "",
            "log file": folder / "$name.log",
            "mon cluster log file": folder / "cluster.log",
            "mon allow pool size one": "true",
            "mon data avail crit": 1,
            "osd objectstore": "memstore",
            "osd pool default size": 1,
            "osd crush chooseleaf type": 0,
            "memstore device bytes": 2**31,
            "rgw frontends": f"beast endpoint={LOOPBACK}:{port}",
            "rgw thread pool size": 32,
            "debug rgw": 0,
        }
        lines = (f"{name} = {value}\n" for name, value in settings.items())
        (config := folder / "ceph.conf").write_text("[global]\n" + "".join(lines))
        super().__init__([require("radosgw"), "-f"], port, {"CEPH_CONF": str(config)})

    def __enter__(self) -> Self:
        with ExitStack() as parts:
            self._start_cluster(parts)
            parts.callback(self.kill)
            self.start(timeout=200)
            self.add_user(ACCESS_KEY, "--admin", "--caps", "user-policy=*")
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def _start_cluster(self, parts: ExitStack) -> None:
        folder, disk = self._folder, uuid.uuid4()
        for part in ("mon", "osd", "rgw"):
            (folder / part).mkdir()
        address, monmap = f"[v2:{LOOPBACK}:{self._monitor}]", folder / "monmap"
        self.run("monmaptool", "--create", "--addv", "a", address, "--fsid", self._id, monmap)
        self.run("ceph-mon", "-i", "a", "--mkfs", "--monmap", monmap)
        monitor = Process([require("ceph-mon"), "-f", "-i", "a"], self._monitor, self._env)
        parts.callback(monitor.start().kill)
        # Its modules are installed for Debian's Python only.
        self.run("/usr/bin/python3", require("ceph"), "osd", "new", disk)
        self.run("ceph-osd", "-i", "0", "--mkfs", "--osd-uuid", disk, "--no-mon-config")
        # It chooses its own ports. The gateway waits for it.
        osd = Process([require("ceph-osd"), "-f", "-i", "0"], self._monitor, self._env)
        parts.callback(osd.start().kill)

    def add_user(self, name: str, *more: str) -> None:
        """Its access key is its name."""
        names = ("--uid", name, "--display-name", name, "--access-key", name)
        self.run("radosgw-admin", "user", "create", *names, "--secret-key", SECRET_KEY, *more)
