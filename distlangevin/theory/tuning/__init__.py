"""From a config's objects to a problem that is ready to run: "auto" is settled, and bad combinations are refused."""
