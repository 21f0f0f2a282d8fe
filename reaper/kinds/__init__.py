"""What Reaper recognises: kinds of run in `shipped.toml`, and wholes in `wholes.toml`."""
