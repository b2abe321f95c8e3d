"""The update rules. A rule receives numbers, never functions or a communicator."""
