"""A simulated bucket as a shared one looks after some months: runs of every kind and age."""

import random
import uuid

from tests.support.runs import DAY, manifest

OWNERS = {"ana": "ocean", "ben": "climate", "chidi": "genomes", "dara": "radar", "emre": "ice"}
KINDS = {"succeeded": 62, "failed": 14, "abandoned": 6, "live": 4, "pinned": 4, "stock": 10}


def fill_mixed(site, count, most_chunks=12):
    """Returns the paths of the runs that `--older-than 7d` deletes."""
    dice, objects, chunks, expired = random.Random(1), [], [], []
    for number in range(count):
        [owner] = dice.choices(list(OWNERS), (8, 5, 3, 2, 1))
        [kind] = dice.choices(list(KINDS), KINDS.values())
        days = dice.choice((0.01, 0.3, 0.6, 2, 2.5, 4, 5, 6, 9, 12, 20, 45, 120))
        path = f"{OWNERS[owner]}-{dice.randrange(1 + count // 200):02}/run-{number:04}"
        files = {".reaper-run.json": (days, manifest(kind, owner=owner))}
        if kind == "stock":
            name = uuid.UUID(int=dice.getrandbits(128), version=4)
            path, files = f"cubed-20260101T090000-{name}", {}
        elif kind == "pinned":
            files = {".reaper-run.json": (days, manifest(owner=owner)), ".reaper-keep": (0, b"")}
        elif kind in ("abandoned", "live"):
            running = manifest("running", owner=owner, heartbeat_seconds=600)
            beat = 0 if kind == "live" else days
            files = {".reaper-run.json": (days, running), ".reaper-heartbeat": (beat, b"")}
        folder = f"{site.prefix}/{path}"
        objects += [(f"{folder}/{name}", age * DAY, data) for name, (age, data) in files.items()]
        chunks.append((folder, days * DAY, 1 + int(most_chunks * dice.random() ** 3)))
        if days > 7 and kind not in ("live", "pinned"):
            expired.append(path)
    site.server.fill([*objects, (f"{site.prefix}/notes/old/README", 400 * DAY, "no run")], chunks)
    return expired
