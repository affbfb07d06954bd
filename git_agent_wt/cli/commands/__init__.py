"""A module per command, each named after it: its options, and how its result is shown.

One is imported only when it is used, and imports its action only when it runs, so that `-h` and
completion stay quick.
"""
