"""`python -m tests.safety.simulation SEED` prints all that happens in one schedule."""

import sys

from tests.safety.simulation.schedule import Schedule

schedule = Schedule(int(sys.argv[1]))
schedule.play()
print(schedule.story())
