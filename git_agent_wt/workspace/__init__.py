"""What fills a worktree, and how commands run in it."""
