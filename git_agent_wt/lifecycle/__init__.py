"""A worktree's life: how it is found, created, described, removed, restored and recovered."""
