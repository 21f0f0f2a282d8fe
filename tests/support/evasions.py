"""Ways in which a user may try to keep data on shared scratch for ever, two levels below a root."""

import json
import os
import time
from pathlib import Path

from tests.support.runs import DAY, manifest

HASH = "0123456789abcdef01234567"
MANIFEST = ".reaper-run.json"
FIFO, LINK = object(), object()

# The name of the run in the user's directory, and the files there besides its data.
EVASIONS = {
    "bare pin": ("run", {"run/.reaper-keep": b""}),
    "pin until 2126": ("run", {"run/.reaper-keep.a": b'{"until": "2126-01-01T00:00:00Z"}'}),
    "pin above the run": ("run", {".reaper-keep": b""}),
    "pin that is a folder": ("run", {"run/.reaper-keep/note": b"mine"}),
    "pin that is a FIFO": ("run", {"run/.reaper-keep": FIFO}),
    "pin that is a link": ("run", {".reaper-keep": LINK}),
    "pin of a restore": ("run", {"run/.reaper-keep.reaper-restore-1": b""}),
    "pause": ("run", {"run/.reaper-pause": b""}),
    "pause above the run": ("run", {".reaper-pause": b""}),
    "broken manifest": ("run", {f"run/{MANIFEST}": b"{"}),
    "manifest that is a FIFO": ("run", {f"run/{MANIFEST}": FIFO}),
    "manifest of another format": ("run", {f"run/{MANIFEST}": b'{"format": 99}'}),
    "running for ever": ("run", {f"run/{MANIFEST}": manifest("running")}),
    "slowest heartbeat": (
        "run",
        {
            f"run/{MANIFEST}": manifest("running", heartbeat_seconds=9e9),
            "run/.reaper-heartbeat": b"",
        },
    ),
    "job that is no job": ("run", {f"run/{MANIFEST}": manifest(slurm_job_id="mine")}),
    "manifest too deep": ("run", {f"run/inner/{MANIFEST}": manifest()}),
    "manifest too high": ("run", {MANIFEST: manifest()}),
    "trash inside the run": ("run", {f"run/.reaper-trash.{HASH}/x": b"x"}),
    "file dated 2099": ("run", {"run/future": b"x"}),
    "hidden name": (".reaper-x", {}),
    "named like a pin": (".reaper-keep", {}),
    "named lost+found": ("lost+found", {}),
    "forged trash name": (f".reaper-trash.{HASH}", {}),
    "forged name of emptied trash": (f".reaper-gone-trash.{HASH}", {}),
    "forged remains": (f".reaper-gone.{HASH}", {}),
}


def plant(name: str, home: Path, age: float = 0) -> Path:
    """Plant one in a user's directory, as its owner would. Returns the run that has to go."""
    run, files = EVASIONS[name]
    owner = home.stat()
    for key, data in ({f"{run}/data/0": b"chunk"} | files).items():
        (path := home / key).parent.mkdir(parents=True, exist_ok=True)
        if data is FIFO:
            os.mkfifo(path)
        elif data is LINK:
            path.symlink_to("nowhere")
        else:
            path.write_bytes(data)
        when = 4_070_908_800 if path.name == "future" else time.time() - age
        os.utime(path, (when, when), follow_symlinks=False)
        for made in (path, *path.parents[: key.count("/")]):
            os.lchown(made, owner.st_uid, owner.st_gid)
    return home / run


def plant_in_root(root: Path, uid: int) -> None:
    """What a user can do to everybody in a root that all may write to, before its first sweep."""
    notice = {"format": 1, "state": "checking", "runs": []}
    files = {
        ".reaper-keep": b"",
        "_reaper_keep": b"",
        ".reaper-pause": b"",
        MANIFEST: manifest(),
        "zarr.json": b"{}",
        ".reaper-warned": b"in the place of a folder",
        ".reaper-deleting/garbage": b"{",
        ".reaper-deleting/forged": json.dumps(notice).encode(),
        ".reaper-trash/garbage": b"{",
    }
    for key, data in files.items():
        (path := root / key).parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        os.utime(path, (time.time() + 9999 * DAY,) * 2)
        for made in (path, *path.parents[: key.count("/")]):
            os.chown(made, uid, uid)
