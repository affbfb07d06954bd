"""Git, locks, settings and stored state: the bottom layer."""
