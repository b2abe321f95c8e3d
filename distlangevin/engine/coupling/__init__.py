"""Forming L x: a file for each shape of graph, and for each way of sending less."""
