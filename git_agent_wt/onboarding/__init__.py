"""What `init` finds out about a project, and the settings that follow from it."""
