"""The update rules. A rule never sees a communicator, so it cannot send what the ledger does not count."""
