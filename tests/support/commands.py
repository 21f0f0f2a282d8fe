"""Run `reaper` as a user does: a process of its own, with flags or a configuration file."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        assert self.out, f"no output; exit status {self.code}:\n{self.err}"
        return json.loads(self.out)


def cli(
    *args: object,
    env: Mapping[str, str | None] | None = None,
    input: str | None = None,
    cwd: Path | None = None,
    timeout: float = 240,
) -> Result:
    """`env` is laid over the test's environment; None unsets a variable."""
    merged = {**os.environ, **(env or {})}
    done = subprocess.run(
        [sys.executable, "-m", "reaper", *map(str, args)],
        env={name: value for name, value in merged.items() if value is not None},
        input=input or "",
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


def write_config(path: Path, settings: Mapping[str, Any]) -> Path:
    path.write_text(tomli_w.dumps(settings), encoding="utf-8")
    return path
