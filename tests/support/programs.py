"""Find the programs that tests need, and run them as servers on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = CHECKOUT / ".tools" / "bin"
LOOPBACK = "127.0.0.1"


def find(name: str) -> str | None:
    """The program's path: from `.ci/install`, on PATH, or where Debian keeps daemons."""
    folders = [str(TOOLS), os.environ.get("PATH", os.defpath), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders))


def unavailable(reason: str) -> None:
    """Skip the test, or fail it on a machine that is meant to have every server."""
    if os.environ.get("REAPER_TEST_REQUIRE_SERVERS", "") not in ("", "0"):
        pytest.fail(f"{reason} (REAPER_TEST_REQUIRE_SERVERS is set)", pytrace=False)
    pytest.skip(reason)


def require(name: str) -> str:
    """The program's path; without the program, the test does not run."""
    path = find(name)
    if path is None:
        unavailable(f"{name} is not installed; .ci/install supplies it")
    return path


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


class Process:
    """A child that listens on `port`. It can be stopped and started again."""

    def __init__(
        self, command: Sequence[object], port: int, env: Mapping[str, str] | None = None
    ) -> None:
        self.command = [str(word) for word in command]
        self.port = port
        self.endpoint = f"http://{LOOPBACK}:{port}"
        self._env = dict(env or {})
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    def ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0

    def start(self, timeout: float = 90) -> Self:
        """Return once the server answers. Starting one that runs already does nothing."""
        if self._child and self._child.poll() is None:
            return self
        with tempfile.TemporaryFile("a+b") as log:
            self._child = subprocess.Popen(
                self.command,
                cwd=CHECKOUT,
                env={**os.environ, **self._env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            deadline = time.monotonic() + timeout
            while not self.ready():
                if self._child.poll() is not None or time.monotonic() > deadline:
                    self.kill()
                    log.seek(0)
                    output = log.read()[-4000:].decode(errors="replace")
                    raise RuntimeError(f"{' '.join(self.command)} did not start:\n{output}")
                time.sleep(0.02)
        return self

    def stop(self) -> None:
        if self._child:
            self._child.terminate()
            try:
                self._child.wait(5)
            except subprocess.TimeoutExpired:
                self.kill()
            self._child = None

    def kill(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
            self._child = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
