"""`reaper check`: whether sweeps will work, found out before any is enabled."""
