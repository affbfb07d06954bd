"""A backlog file: its Markdown, the items that are tasks, and the boxes that agents tick in it."""
