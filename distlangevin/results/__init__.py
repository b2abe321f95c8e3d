"""The result folder: its files, and reading them back."""
