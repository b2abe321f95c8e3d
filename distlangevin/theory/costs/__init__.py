"""What a run costs in rounds, messages, bytes and seconds."""
