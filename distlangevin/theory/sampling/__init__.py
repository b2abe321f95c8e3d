"""Tuning a sampler for a posterior, and judging how well and how fast it samples."""
