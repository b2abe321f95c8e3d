"""Many runs at once: sweeps, shipped studies and reproductions."""
