"""The only room that imports mpi4py. Every message is counted here, where it is sent."""
