"""The trash: how a run goes in, is listed, comes back and is emptied.

`base.py` is the interface, and `renames/` and `versions/` are its two implementations.
"""
