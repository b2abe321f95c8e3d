"""Interaction graphs: their families, weights, spectra and partitions."""
