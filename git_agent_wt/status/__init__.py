"""What callers are told about a worktree."""
