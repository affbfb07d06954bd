"""The command line. Commands import their actions late, so that `-h` and completion stay quick."""
