"""Compiled kernels, and programs made of them. Nothing here knows what the kernels compute."""
