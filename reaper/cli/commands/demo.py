"""`reaper demo`."""

import json
import os
import shlex
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from reaper.cli.render.lines import fold, say, screen_width
from reaper.util.shell import command

DAY = 86400
# Each run's path, the days since it was last written, and its manifest.
RUNS: list[tuple[str, float, dict[str, object]]] = [
    ("alice/finished", 9, {"state": "succeeded"}),
    ("alice/pinned", 30, {"state": "succeeded"}),
    ("bob/abandoned", 20, {"state": "running", "heartbeat_seconds": 60}),
    ("bob/live", 15, {"state": "running", "heartbeat_seconds": 60}),
]
# Other files, and the days since each was last used.
FILES = {
    "alice/jobstore/shared/config.pickle": 25,
    "alice/jobstore/jobs/stage-1": 25,
    "alice/sims/march/out.dat": 200,
    "alice/sims/june/out.dat": 2,
    "bob/runinfo/000/parsl.log": 12,
    "bob/ocean.zarr/.zgroup": 400,
    "bob/ocean.zarr/depth/0": 400,
    "bob/ocean.zarr/salt/0": 1,
}
KINDS = "tracked,toil,parsl,idle"


def demo() -> None:
    """Warn of, trash and restore a few runs, in a temporary folder.

    \b
    Example:
      reaper demo
    """
    import tempfile

    from reaper.config.settings import Root
    from reaper.scanner.reads import why_reads_are_unseen

    with tempfile.TemporaryDirectory(prefix="reaper-demo-") as folder, _inbox() as (url, messages):
        root, log = Path(folder, "scratch"), ["--audit-log", "audit.jsonl"]
        _build(root)
        say(f"Built a small scratch for two users in {root}")
        scan = ["scratch", "--layout", "{user}/**", "--kind", KINDS, "--owner-from", "label:user"]
        scan += ["--age-from", "mtime"]  # the files are only back-dated, so their ctime is now
        if why_reads_are_unseen(Root(url=str(root))):
            scan.append("--no-count-reads")
        sweep = ["sweep", *scan, "--older-than", "7d", "--trash-for", "7d", *log]
        _reaper(folder, *sweep, "--dry-run")
        print("\nThat is two tracked runs, what Toil and Parsl left, and an idle directory.")
        print("alice/sims/june is no run, since it was used two days ago.")
        print("bob/ocean.zarr stays whole, though only one of its arrays is in use.")

        say("\nNow for real. Owners are warned first, here by a webhook and only 1 s ahead.")
        sweep += ["--warn-before", "1s", "--notify", url, "--yes"]
        _reaper(folder, *sweep)
        print("\nBob got this message:\n")
        print(textwrap.indent(messages["bob"], "  | ", lambda line: True))
        time.sleep(2)
        print("\nNobody has answered, so the next sweep moves the runs to the trash.")
        _reaper(folder, *sweep)
        _show_what_is_there(root)
        _reaper(folder, "trash", "scratch")

        print("\nBob needs a run after all, and types the command from his message.")
        offer = next(line for line in messages["bob"].splitlines() if "reaper restore" in line)
        _reaper(folder, *shlex.split(offer)[1:], *log)
        _show_what_is_there(root)
        print("\nThe audit log has an intent before each step, and its outcome after it.")
        _reaper(folder, "audit", "--intents", *log)


def _reaper(folder: str, *arguments: str) -> None:
    import subprocess

    lines = fold(f"$ {command(*arguments)}", screen_width() - len(" \\"))
    print("\n" + " \\\n".join(lines), flush=True)
    words, env = [sys.executable, "-m", "reaper", *arguments], os.environ | {"no_proxy": "*"}
    done = subprocess.run(
        words, cwd=folder, env=env, stderr=subprocess.PIPE, text=True, check=False
    )
    if done.returncode:  # only then does the log say more than the table
        sys.stderr.write(done.stderr)
        raise typer.Exit(done.returncode)


@contextmanager
def _inbox() -> Iterator[tuple[str, dict[str, str]]]:
    """A webhook on this host: its URL, and the last message that each owner got."""
    import threading
    from http.server import BaseHTTPRequestHandler, HTTPServer

    messages: dict[str, str] = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            messages[self.path.strip("/")] = f"{post['title']}\n\n{post['message']}"
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"json://127.0.0.1:{server.server_port}/{{owner}}", messages
        finally:
            server.shutdown()


def _show_what_is_there(root: Path) -> None:
    found = (*root.glob("[!.]*/[!.]*"), *root.glob("*/sims/[!.]*"), *root.glob("*/runinfo/[!.]*"))
    names = sorted(str(p.relative_to(root)) for p in found if p.name not in ("sims", "runinfo"))
    say(f"\nStill there: {' '.join(names)}")


def _build(root: Path) -> None:
    from reaper.model.names import HEARTBEAT, MANIFEST, PIN

    def put(path: Path, data: bytes, days: float) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        os.utime(path, (time.time() - days * DAY,) * 2)

    for path, days, manifest in RUNS:
        document = {"format": 1, "owner": path.partition("/")[0], **manifest}
        put(root / path / MANIFEST, json.dumps(document).encode(), days)
        for chunk in range(20):
            put(root / path / f"array-001/c/{chunk}", bytes(50_000), days)
    put(root / "bob/abandoned" / HEARTBEAT, b"", 20)
    put(root / "bob/live" / HEARTBEAT, b"", 0)
    put(root / "alice/pinned" / PIN, b'{"reason": "figures for the paper"}', 25)
    for path, days in FILES.items():
        put(root / path, bytes(2_000_000), days)
    for folder, _, _ in os.walk(root):
        os.utime(folder, (time.time() - 400 * DAY,) * 2)
