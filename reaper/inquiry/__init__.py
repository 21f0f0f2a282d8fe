"""Answers questions about roots, runs and the audit log. Nothing here writes."""
