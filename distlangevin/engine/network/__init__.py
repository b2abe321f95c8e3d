"""Simulated time on the network that a config describes."""
