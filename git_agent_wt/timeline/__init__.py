"""Each worktree's snapshots: how they are taken, stored, thinned and read back."""
