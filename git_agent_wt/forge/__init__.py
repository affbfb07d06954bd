"""Remotes, and their pull requests through `gh` and `glab`."""
