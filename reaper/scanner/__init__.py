"""Turns listings and outside evidence into runs."""
