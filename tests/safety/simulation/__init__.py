"""The real sweep, pin and producer, on a bucket in memory and a clock that jumps."""
