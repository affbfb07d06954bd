"""Files, locks, processes and stored formats. Nothing here knows of git."""
