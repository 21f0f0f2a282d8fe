"""Real filesystems of a chosen size, or with a chosen latency."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support.programs import require, unavailable
from tests.support.sites import DiskSite


@contextmanager
def tmpfs(parent: Path, options: str) -> Iterator[DiskSite]:
    """A site on a filesystem of its own. Only root can mount one."""
    (point := parent / "tmpfs").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", point]).returncode:
        unavailable("mounting is not allowed here")
    try:
        yield DiskSite(point)
    finally:
        subprocess.run(["umount", point], check=True)


@dataclass
class Traffic:
    """Known once the filesystem is unmounted."""

    round_trips: int = 0
    most_at_once: int = 0


@cache
def _build() -> tempfile.TemporaryDirectory:
    flags = subprocess.run(
        [require("pkg-config"), "--cflags", "--libs", "fuse3"], capture_output=True, text=True
    )
    if flags.returncode:
        unavailable("libfuse3-dev is not installed; .ci/install supplies it")
    folder, source = tempfile.TemporaryDirectory(), Path(__file__).with_name("slowfs.c")
    command = [require("cc"), "-O2", source, "-o", f"{folder.name}/slowfs", *flags.stdout.split()]
    subprocess.run(command, check=True)
    return folder


@contextmanager
def slowfs(backing: Path, point: Path, latency: float = 0.002, slots: int = 0) -> Iterator[Traffic]:
    """Shows `backing` at `point` as a network client would: see slowfs.c."""
    point.mkdir(exist_ok=True)
    command = [f"{_build().name}/slowfs", backing, point, str(round(latency * 1e6)), str(slots)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        while not os.path.ismount(point):
            if server.poll() is not None:
                unavailable("mounting through FUSE is not allowed here")
            time.sleep(0.01)
        try:
            yield (traffic := Traffic())
        finally:
            subprocess.run([require("fusermount3"), "-uz", point], check=True)
        figures = re.findall(r"\d+", server.communicate(timeout=60)[0])
        traffic.round_trips, traffic.most_at_once = map(int, figures)
