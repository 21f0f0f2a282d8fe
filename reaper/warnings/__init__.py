"""Warnings to owners, and messages to the administrator. Start at `stage.py`.

`policy/waiting.py` makes the verdicts on the runs that wait.
"""
