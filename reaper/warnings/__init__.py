"""Warnings to owners, and messages to the administrator."""
