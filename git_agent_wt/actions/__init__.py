"""A module per command. Actions return frozen dataclasses, raise typed errors and never print."""
