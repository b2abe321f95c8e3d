"""The time loop, and the pieces that a step is assembled from."""
