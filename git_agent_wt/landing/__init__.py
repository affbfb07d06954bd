"""How a worktree's changes get onto a branch, or into a checkout."""
