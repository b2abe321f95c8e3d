"""From a validated config to the objects that it describes. No MPI is needed."""
