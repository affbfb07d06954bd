"""`install completion` and `install man`, which write files of their own in the user's home."""

from __future__ import annotations

import os
from importlib import resources
from pathlib import Path

from git_agent_wt.installers.result import Installed
from git_agent_wt.repo import files
from git_agent_wt.wording import shell

MARK = "# Installed by git agentwt."
# Git's own completion looks for these names. Click's stock script would replace it instead.
_BASH = """\
_git_agentwt() {
    local first=$((${__git_cmd_idx:-1} + 1))
    __agentwt_reply "${words[@]:first:cword-first}" "$cur"
}
__agentwt_direct() { __agentwt_reply "${COMP_WORDS[@]:1:COMP_CWORD}"; }
__agentwt_reply() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do
        case $word in *[\\'\\"\\$\\`\\;\\&\\|\\<\\>\\(\\)\\!\\{\\}\\#]*) printf -v word %q "$word" ;; esac
        COMPREPLY+=("$word ")
    done < <(git-agentwt __complete "$@" 2>/dev/null)
}
complete -o nospace -o default -F __agentwt_direct git-agentwt
"""
_ZSH = """\
#compdef git-agentwt
#description give each coding agent a worktree of its own
local -a found
found=(${(f)"$(git-agentwt __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
if (( $#found )); then compadd -a found; else _default; fi
"""
# Read at start-up, since not every fish looks for the completions of git's subcommands.
_FISH = """\
function __agentwt_reply
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -e words[1..(contains -i agentwt $words; or echo 1)]
    git-agentwt __complete $words "$typed" 2>/dev/null
end
complete -c git-agentwt -f -a '(__agentwt_reply)'
complete -c git -n '__fish_seen_subcommand_from agentwt' -f -a '(__agentwt_reply)'
"""


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def config_home() -> Path:
    """The folder for the user's settings."""
    return _home("XDG_CONFIG_HOME", ".config")


def marked(scripts: dict[Path, str]) -> dict[Path, bytes]:
    """The scripts, each with the line by which we know it as ours."""
    return {path: f"{text}{MARK}\n".encode() for path, text in scripts.items()}


def _files(target: str) -> dict[Path, bytes]:
    data = _home("XDG_DATA_HOME", ".local/share")
    if target == "man":
        page = resources.files("git_agent_wt.man").joinpath("git-agentwt.1").read_bytes()
        return {data / "man/man1/git-agentwt.1": page}
    scripts = {
        data / "bash-completion/completions/git-agentwt": _BASH,
        data / "zsh/site-functions/_git-agentwt": _ZSH,
        config_home() / "fish/conf.d/git-agentwt.fish": _FISH,
    }
    return marked(scripts)


def change(target: str, installing: bool) -> list[Installed]:
    """Installs or uninstalls `completion` or `man`."""
    return change_files(target, _files(target), installing)


def change_files(target: str, contents: dict[Path, bytes], installing: bool) -> list[Installed]:
    """Writes or removes a target's files. One that is not ours is left alone."""
    results = []
    for path, content in contents.items():
        if _is_someone_elses(path):
            results.append(Installed(target, "unchanged", path, "something else put it there"))
        elif installing:
            results.append(_write(target, path, content))
        else:
            results.append(_remove(target, path))
    return results


def _is_someone_elses(path: Path) -> bool:
    if path.is_symlink():  # pipx's, or a package's
        return True
    if not path.is_file():
        return False
    content = path.read_bytes()
    return MARK.encode() not in content and b".TH GIT-AGENTWT" not in content


def _write(target: str, path: Path, content: bytes) -> Installed:
    if path.is_file() and path.read_bytes() == content:
        return Installed(target, "unchanged", path)
    files.write_atomically(path, content)
    note = None
    if path.name == "_git-agentwt":
        note = f"for zsh, put this before compinit in ~/.zshrc: fpath+=({shell(path.parent)})"
    return Installed(target, "installed", path, note)


def _remove(target: str, path: Path) -> Installed:
    if not path.is_file():
        return Installed(target, "unchanged", path)
    path.unlink()
    return Installed(target, "removed", path)
