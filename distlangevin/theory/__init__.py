"""Exact results for linear dynamics. Nothing here starts MPI or runs the engine."""
