"""What a config will do and cost, worked out without running it. Nothing here starts MPI."""
