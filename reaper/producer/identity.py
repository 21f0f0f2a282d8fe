"""Who produces a run, and what a new run is called."""

import os
import re
import socket
import uuid
from datetime import UTC, datetime

from reaper.util.users import user_name


def owner() -> str:
    """Whose runs and pins these are. On a JupyterHub everyone has the same user name."""
    given = (os.environ.get(name, "").strip() for name in ("REAPER_OWNER", "JUPYTERHUB_USER"))
    return next(filter(None, given), None) or user_name()


def default_pin_name() -> str:
    return re.sub(r"[^\w.@+-]", lambda c: f"+{ord(c[0]):x}", owner(), flags=re.ASCII)[:100]


def this_process() -> dict[str, object]:
    """The keys of a manifest that name its producer."""
    return {
        "owner": owner(),
        "host": socket.gethostname(),
        "pid": os.getpid(),
        # Every task of a job array has an id of its own here.
        "slurm_job_id": os.environ.get("SLURM_JOB_ID") or None,
    }


def new_id(kind: str) -> str:
    """Unique, and sorted by time. Layout `auto` knows a "compute" one even without a manifest."""
    return f"{kind}-{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}"
