"""Starting jobs: on this machine, on hosts reached by ssh, and through Slurm or PBS."""
