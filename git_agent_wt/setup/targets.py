"""The names that `install` and `uninstall` take. The command line's help loads this alone."""

CLIENTS = ("claude-code", "qwen", "codex", "gemini", "cursor")
TARGETS = ("hooks", "completion", "shell", "man", *CLIENTS)


def needs_repository(target: str, for_user: bool) -> bool:
    """Whether this target's files lie in a repository, and not in the user's home."""
    return target == "hooks" or (target in CLIENTS and not for_user)
