"""Runs: a command in a worktree, from its start to its verdict."""
