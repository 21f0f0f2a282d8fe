"""Symbolic links keep the runs that they lead into.

One outside the root always does, so `witness.py` is a witness like any other. One in the root may
lie in a run that goes too, so `in_root.py` only finds those, and `policy/links.py` decides.
"""
