"""Reaper under a live systemd and on the kernel's NFS, in an emulated machine with no network.

One boot runs job/main.sh, which ages runs by moving the guest's clock and reports each check.
"""

import compileall
import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.programs import CHECKOUT, TOOLS, require, unavailable

GUEST = Path(os.environ.get("REAPER_TEST_GUEST", TOOLS.parent / "guest"))
JOB = Path(__file__).with_name("job")
CHECKS = 33


def boot(folder):
    """What the job printed."""
    if not (GUEST / "disk.img").exists():
        unavailable("there is no guest; .ci/install makes it")
    compileall.compile_dir(CHECKOUT / "reaper", quiet=1)
    with tarfile.open(folder / "job.tar", "w") as archive:
        archive.add(JOB, "job")
        for name in ("reaper", "systemd", "config", "docs/systemd.md"):
            archive.add(CHECKOUT / name, name)
    command = [require("qemu-system-x86_64"), "-accel", "tcg", "-m", "1536", "-no-reboot"]
    command += ["-nodefaults", "-nic", "none", "-display", "none", "-device", "virtio-rng-pci"]
    command += ["-kernel", GUEST / "kernel", "-initrd", GUEST / "initrd"]
    command += ["-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off"]
    command += ["-drive", f"file={GUEST}/disk.img,format=raw,if=virtio,cache=unsafe,snapshot=on"]
    command += ["-drive", f"file={folder}/job.tar,format=raw,if=virtio,readonly=on"]
    command += ["-serial", f"file:{folder}/console.log", "-serial", f"file:{folder}/job.log"]
    subprocess.run(command, check=True, timeout=1700)
    return (folder / "job.log").read_text(errors="replace")


@pytest.mark.timeout(1800)
def test_service_and_nfs(tmp_path):
    print(log := boot(tmp_path))
    results = re.findall(r"@@ (ok|failed) (\S+)", log)
    assert [name for result, name in results if result != "ok"] == []
    assert (len(results), results[-1]) == (CHECKS, ("ok", "end"))
