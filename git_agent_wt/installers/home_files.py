"""`install completion` and `install man`, which write files of their own in the user's home."""

from __future__ import annotations

import os
from importlib import resources
from pathlib import Path

from git_agent_wt.installers.result import Installed
from git_agent_wt.repo import files
from git_agent_wt.wording import shell

_MARK = "# Installed by git agentwt."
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


def _files(target: str) -> dict[Path, bytes]:
    data = _home("XDG_DATA_HOME", ".local/share")
    if target == "man":
        page = resources.files("git_agent_wt.man").joinpath("git-agentwt.1").read_bytes()
        return {data / "man/man1/git-agentwt.1": page}
    scripts = {
        data / "bash-completion/completions/git-agentwt": _BASH,
        data / "zsh/site-functions/_git-agentwt": _ZSH,
        _home("XDG_CONFIG_HOME", ".config") / "fish/conf.d/git-agentwt.fish": _FISH,
    }
    return {path: f"{text}{_MARK}\n".encode() for path, text in scripts.items()}


def change(target: str, installing: bool) -> list[Installed]:
    results = []
    for path, content in _files(target).items():
        present = path.read_bytes() if path.is_file() else None
        is_ours = present is not None and (
            _MARK.encode() in present or b".TH GIT-AGENTWT" in present
        )
        # A link is pipx's or a package's.
        if path.is_symlink() or (present is not None and not is_ours):
            results.append(Installed(target, "unchanged", path, "something else put it there"))
        elif present == (content if installing else None):
            results.append(Installed(target, "unchanged", path))
        elif installing:
            files.write_atomically(path, content)
            line = f"for zsh, put this before compinit in ~/.zshrc: fpath+=({shell(path.parent)})"
            results.append(
                Installed(target, "installed", path, line if path.name.startswith("_") else None)
            )
        else:
            path.unlink()
            results.append(Installed(target, "removed", path))
    return results
