"""The mutex around every start of a process."""

import threading

# On Python 3.12+, once filelock is imported, forks that overlap raise RuntimeError.
SPAWNING = threading.Lock()
