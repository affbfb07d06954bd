"""`install completion`, `man` and `shell`, which write files of their own in the user's home.

`shell` is the function `awt` for bash, zsh and fish. A new shell starts no Python for it.
"""

from __future__ import annotations

import os
import shutil
import stat
import sys
from importlib import resources
from pathlib import Path

from git_agent_wt.setup.result import Installed
from git_agent_wt.system import files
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
_TERMINALS_LOG_IN = sys.platform == "darwin"
_LOGIN_FILES = (".bash_profile", ".bash_login", ".profile")
"""A bash that logs in reads the first of these that exists, and not `.bashrc`."""


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _config_home() -> Path:
    """The folder for the user's settings."""
    return _home("XDG_CONFIG_HOME", ".config")


def _marked(scripts: dict[Path, str]) -> dict[Path, bytes]:
    """The scripts, each with the line by which we know it as ours."""
    return {path: f"{text}{_MARK}\n".encode() for path, text in scripts.items()}


def _files(target: str) -> dict[Path, bytes]:
    data = _home("XDG_DATA_HOME", ".local/share")
    if target == "man":
        page = resources.files("git_agent_wt.man").joinpath("git-agentwt.1").read_bytes()
        return {data / "man/man1/git-agentwt.1": page}
    scripts = {
        data / "bash-completion/completions/git-agentwt": _BASH,
        data / "zsh/site-functions/_git-agentwt": _ZSH,
        _config_home() / "fish/conf.d/git-agentwt.fish": _FISH,
    }
    return _marked(scripts)


def change(target: str, installing: bool) -> list[Installed]:
    """Installs or uninstalls `completion` or `man`."""
    return _change_files(target, _files(target), installing)


def _change_files(target: str, contents: dict[Path, bytes], installing: bool) -> list[Installed]:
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
    return _MARK.encode() not in content and b".TH GIT-AGENTWT" not in content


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


def change_shell_function(installing: bool) -> list[Installed]:
    """Writes or removes the scripts, and the line that loads one in each start-up file."""
    script = _config_home() / "git-agentwt/awt.sh"
    scripts = {script: _FOR_BASH_AND_ZSH}
    if shutil.which("fish") or not installing:
        scripts[_config_home() / "fish/conf.d/awt.fish"] = _FOR_FISH
    results = _change_files(_TARGET, _marked(scripts), installing)
    line = f"[ ! -r {shell(script)} ] || . {shell(script)}  {_MARK}"
    for program, path in _start_up_files().items():
        if not installing:
            results.append(_take_out(path))
        elif shutil.which(program):
            results.append(_put_in(path, os.fsencode(line)))
    return results + _change_login_file(line, installing)


def _change_login_file(line: str, installing: bool) -> list[Installed]:
    """Adds the line for the bash of a Mac's terminal, or takes it out."""
    paths = [Path.home() / name for name in _LOGIN_FILES]
    present = [path for path in paths if path.exists()]
    if not installing:
        return [each for each in map(_take_out, present) if each.outcome != "unchanged"]
    if not (_TERMINALS_LOG_IN and shutil.which("bash")):
        return []
    only_for_bash = f'[ "${{BASH##*/}}" != bash ] || {line}'  # sh reads `.profile` too
    return [_put_in((present or paths)[0], os.fsencode(only_for_bash))]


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
        if line.endswith(_MARK.encode()):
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
