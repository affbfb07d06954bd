"""`install shell`: the function `awt` for bash, zsh and fish. A new shell starts no Python for it."""

from __future__ import annotations

import os
import shutil
import stat
from pathlib import Path

from git_agent_wt.installers import home_files
from git_agent_wt.installers.result import Installed
from git_agent_wt.repo import files
from git_agent_wt.wording import shell

# `function` keeps an alias from replacing the name; `builtin` and `command` go past zoxide's `cd`
# and an aliased `rm`. Stdout is left alone, since an agent needs the terminal.
_FOR_BASH_AND_ZSH = """\
# `git agentwt install shell` writes this file anew, so keep your own changes elsewhere.
function awt {
    local file folder code=0
    file=$(command mktemp) || return
    AGENTWT_CD_FILE=$file command git-agentwt "$@" || code=$?
    IFS= read -r -d '' folder <"$file" || true
    command rm -f -- "$file"
    [ -z "$folder" ] || builtin cd -- "$folder" || return
    return $code
}
if [ -n "${ZSH_VERSION-}" ]; then
    function __awt_complete {
        local -a found
        eval 'found=(${(f)"$(git-agentwt __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})'
        if (( $#found )); then compadd -a found; else _default; fi
    }
    if command -v compdef >/dev/null; then compdef __awt_complete awt; fi
else
    function __awt_complete {
        local word
        COMPREPLY=()
        while IFS= read -r word; do
            printf -v word %q "$word"
            COMPREPLY+=("$word")
        done < <(git-agentwt __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
    }
    complete -o default -F __awt_complete awt
fi
"""
_FOR_FISH = """\
function awt --description 'git agentwt, with the power to cd'
    set -l file (command mktemp); or return
    AGENTWT_CD_FILE=$file command git-agentwt $argv
    set -l code $status
    read -lz folder <$file
    command rm -f -- $file
    test -z "$folder"; or builtin cd $folder; or return
    return $code
end
function __awt_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    git-agentwt __complete $words[2..-1] "$typed" 2>/dev/null
end
complete -c awt -f -a '(__awt_complete)'
"""
_TARGET = "shell"


def change(installing: bool) -> list[Installed]:
    """Writes or removes the scripts, and the line that loads one in each start-up file."""
    script = home_files.config_home() / "git-agentwt/awt.sh"
    scripts = {script: _FOR_BASH_AND_ZSH}
    if shutil.which("fish") or not installing:
        scripts[home_files.config_home() / "fish/conf.d/awt.fish"] = _FOR_FISH
    results = home_files.change_files(_TARGET, home_files.marked(scripts), installing)
    line = f"[ ! -r {shell(script)} ] || . {shell(script)}  {home_files.MARK}"
    for program, path in _start_up_files().items():
        if not installing:
            results.append(_take_out(path))
        elif shutil.which(program):
            results.append(_put_in(path, os.fsencode(line)))
    return results


def _start_up_files() -> dict[str, Path]:
    zsh_home = Path(os.environ.get("ZDOTDIR") or Path.home())
    return {"bash": Path.home() / ".bashrc", "zsh": zsh_home / ".zshrc"}


def _put_in(path: Path, line: bytes) -> Installed:
    """Adds the line once. It only appends, so a link into a repository of dotfiles stays one."""
    try:
        if path.exists() and line in path.read_bytes():
            return Installed(_TARGET, "unchanged", path)
        with path.open("ab") as file:
            file.write(b"\n" + line + b"\n")
    except OSError as error:
        return Installed(_TARGET, "manual", path, f"{error.strerror}; add:\n{os.fsdecode(line)}")
    return Installed(
        _TARGET, "installed", path, "one line was added: a new shell will have the function awt"
    )


def _take_out(path: Path) -> Installed:
    before = path.read_bytes() if path.is_file() else b""
    after = before
    for line in before.splitlines():
        if line.endswith(home_files.MARK.encode()):
            after = _without_line(after, line)
    if after == before:
        return Installed(_TARGET, "unchanged", path)
    if after or path.is_symlink():
        files.write_atomically(path.resolve(), after, stat.S_IMODE(path.stat().st_mode))
    else:
        path.unlink()
    return Installed(_TARGET, "removed", path, "only the line that loads awt")


def _without_line(text: bytes, line: bytes) -> bytes:
    """The text less that line, and less the break before it unless two lines would then join."""
    above, _, below = text.partition(line)
    below = below.removeprefix(b"\r").removeprefix(b"\n")
    if not below or above.endswith(b"\n\n") or above == b"\n":
        above = above.removesuffix(b"\n")
    return above + below
