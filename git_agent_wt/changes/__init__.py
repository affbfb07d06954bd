"""Which changes are a worktree's own."""
