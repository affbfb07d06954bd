"""A worktree's life: how it is found, created, removed, restored and recovered."""
