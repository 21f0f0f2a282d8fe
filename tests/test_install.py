"""Installed outside the checkout, `reaper demo` runs. Dependencies come from this environment."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import require

CHECKOUT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    git = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "copy"]):
        run(*git, *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_demo_runs_from_an_install(package, tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(CHECKOUT / "reaper", source / "reaper")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--target", target]
    run(sys.executable, "-m", "pip", "install", *offline, package(source))
    shutil.rmtree(source)
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}

    assert str(target) in run(sys.executable, "-c", "import reaper; print(reaper)", **elsewhere)
    shown = run(target / "bin" / "reaper", "demo", **elsewhere)
    text = " ".join(shown.split())
    stay = "Still there: alice/pinned alice/sims/june bob/live bob/ocean.zarr"
    assert "Would delete 5 runs" in text and "Moved to the trash 5 runs" in text
    assert f"{stay} $" in text and f"{stay} bob/runinfo/000 " in text
    assert (len(re.findall("MB intent ", text)), '{"' in text) == (6, False)
