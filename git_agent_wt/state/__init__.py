"""The repository and its worktrees, as they are stored."""
