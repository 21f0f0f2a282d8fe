"""How much the random tests do: a little by default, and all of it under `make soak`.

REAPER_SOAK=1 is the full soak, and REAPER_SOAK=0.1 a tenth of it.
"""

import os
from collections.abc import Mapping

SHARE = float(os.environ.get("REAPER_SOAK") or 0)


def amount(quick: int, full: int) -> int:
    return max(quick, round(full * SHARE))


def show(capsys, title: str, counts: Mapping[str, int]) -> None:
    if SHARE:
        with capsys.disabled():
            print(f"\n{title}", *(f"{n:>12,}  {what}" for what, n in counts.items()), sep="\n")
