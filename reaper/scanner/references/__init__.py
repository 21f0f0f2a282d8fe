"""Finds the runs that Kerchunk reference sets point into."""

from reaper.scanner.references.sets import ReferenceSets

__all__ = ["ReferenceSets"]
