"""Imports are slow under emulation. This pays once, and forks the command line for each call."""

import ctypes
import importlib
import os
import pkgutil
import pwd
import sys
from contextlib import suppress
from pathlib import Path

import apprise

import reaper.cli

UNUSED = ("__main__", "s3", "gcs", "cubed_", "icechunk", "parquet", "serve")
PR_SET_DUMPABLE = 4


def become(name, *arguments):
    said = os.open("/run/said", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(said, 1)
    os.dup2(said, 2)
    user = pwd.getpwnam(name)
    os.initgroups(name, user.pw_gid)
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1)  # as after an exec
    os.environ.update(HOME=user.pw_dir, USER=name, LOGNAME=name, COLUMNS="200")
    sys.argv = ["reaper", *arguments]
    reaper.cli.main()


for module in pkgutil.walk_packages(reaper.__path__, "reaper."):
    if not any(word in module.name for word in UNUSED):
        with suppress(ImportError):
            importlib.import_module(module.name)
apprise.Apprise().add("mailto://127.0.0.1:2525?from=a@example.org&to=b@example.org")

while Path("/run/calls").read_text():
    if not (child := os.fork()):
        become(*Path("/run/call").read_text().split("\0")[:-1])
    Path("/run/statuses").write_text(f"{os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}\n")
