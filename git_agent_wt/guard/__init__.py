"""What decides that a worktree may go."""
