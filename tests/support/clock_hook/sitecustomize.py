"""Python runs this at its start, so that a test's commands follow the test's clock."""

import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).parents[1] / "clock.py"), run_name="clock")["install"]()
