# These fit roots that are swept at least daily, by the daemon or with --metrics-file.
groups:
  - name: reaper
    rules:
      # 26 hours in all. Most of it is in `for`, since a new daemon reports 0 until its first sweep.
      - alert: ReaperNotSucceeding
        expr: >-
          time() - reaper_last_success_timestamp_seconds > 3600
          or absent(reaper_last_success_timestamp_seconds)
        for: 25h
        labels:
          severity: critical
        annotations:
          summary: No sweep of {{ or $labels.root "any root" }} has succeeded for over a day.

      - alert: ReaperErrors
        expr: reaper_sweep_errors > 0 or reaper_reload_failed == 1
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: Reaper has trouble with {{ or $labels.root "its new configuration" }}. See its log.

      - alert: ReaperOverBudget
        expr: reaper_budget_excess > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.root }} is {{ $value | humanize }} {{ $labels.unit }} over its budget of
            {{ $labels.budget }}. A dry run says when space comes back.

      - alert: ReaperPaused
        expr: reaper_paused == 1
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: Deletion in {{ $labels.root }} has been paused for a day by .reaper-pause.
