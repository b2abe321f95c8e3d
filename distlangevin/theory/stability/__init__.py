"""The steps and gains at which a run is stable, and those that "auto" chooses."""
