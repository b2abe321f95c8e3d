"""From a validated config to the objects that it describes, with every "auto" settled. No MPI is needed."""
