"""What `init` finds out about a project, and what `install` writes."""
