"""What keeps a worktree once it has gone, and brings it back."""
