"""A module per verb. Actions return frozen dataclasses, raise typed errors and never print."""
