"""A local or network filesystem.

Worker processes load `serve.py` and its imports without the rest of Reaper, so that they start at
once. Those files import only the standard library, `model/names.py` and, by relative names, each
other.
"""
