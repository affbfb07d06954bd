"""What makes things undoable: the one writer of checkouts, and the journal of what it wrote."""
