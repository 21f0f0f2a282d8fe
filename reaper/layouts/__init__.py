"""Which directories are runs. `walk.py` decides that, for every layout."""
