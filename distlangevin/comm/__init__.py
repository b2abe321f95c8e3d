"""The only package that imports mpi4py. Every message is counted here, where it is sent."""
