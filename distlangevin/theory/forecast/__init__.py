"""The expected series of a run, and its distance from the invariant law."""
