"""The trash: what it holds, and how a run comes back."""
