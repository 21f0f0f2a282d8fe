"""Reaper deletes whole runs that nobody needs, and nothing else."""
