"""A project's dependencies: the ecosystems, and the installations that are kept for reuse."""
