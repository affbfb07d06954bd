"""What decides that a worktree may go, and what keeps it once it has gone."""
