"""Sweeping unattended: schedules, signals, systemd notification and metrics."""
