"""From a TOML file or a dict to validated tables, and back."""
