"""What can be known of a problem without running it. Nothing here starts MPI."""
