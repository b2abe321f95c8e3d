"""Comparing methods: each is tuned for a cost, and then run in trials."""
