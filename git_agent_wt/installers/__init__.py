"""What `install` writes and `uninstall` takes out: hooks, completion, the manual, client settings."""
