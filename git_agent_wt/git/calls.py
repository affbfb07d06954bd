"""Calls to real git. The only importer of sh.

sh runs git's porcelain. It forks Python for each call, which costs several times as much as a small
call itself, so the plumbing starts through `subprocess`.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, TypedDict, Unpack

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import reader
from git_agent_wt.git.reader import Reader
from git_agent_wt.system import locks, stored
from git_agent_wt.system.locks import SPAWNING

# `git rev-parse --local-env-vars` without the harmless `-c` ones, plus those that change what a
# pathspec, a diff or a ref means.
_REPOSITORY_VARIABLES = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
}
_PORCELAIN = """
    add branch bundle checkout cherry-pick clean commit diff fetch grep init log merge push rebase
    reset restore rm sparse-checkout status submodule switch worktree
    """.split()  # noqa: SIM905
"""Those that we use of what git(1) lists as its main porcelain commands."""
# Other people's git does not take our locks: these failures pass once it has finished.
_TRANSIENT = re.compile(
    r"\.lock': File exists|could not lock config|commondir|Invalid path|cannot lock references"
    r"|(could not create directory of|could not open|failed to read) '?\S*worktrees/"
)
_RETRY_SECONDS = 5.0
_MOST_SINGLE_QUESTIONS = 200
"""Beyond that, a call of their own is quicker than asking the reader one by one."""
PRIVATE_EMAIL = "agentwt@localhost"
"""The address on the commits that we make for our own bookkeeping."""
QUIET_FETCH = (
    "--quiet",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-maintenance",
    "--refmap=",
)
"""The flags of a fetch that writes only the refs that it is given."""
_OWN_IDENTITY = {
    "GIT_AUTHOR_NAME": "git agentwt",
    "GIT_AUTHOR_EMAIL": PRIVATE_EMAIL,
    "GIT_COMMITTER_NAME": "git agentwt",
    "GIT_COMMITTER_EMAIL": PRIVATE_EMAIL,
}
_OBJECT = re.compile(r"(\w+) (commit|tree|blob|tag) (\d+)")


class GitError(AgentwtError):
    """Git exited with a status that the caller did not expect."""

    def __init__(self, command: str, stderr: str) -> None:
        super().__init__("git-failed", f"git {command} failed: {stderr.strip()}")
        self.stderr = stderr


class Options(TypedDict, total=False):
    """How one call of git is run."""

    input: bytes
    ok: tuple[int, ...] | None
    """The exit statuses that are no failure. With None, all of them, and nothing is retried."""
    uninterruptible: bool
    """Runs git in a session of its own, where a signal to our process group cannot cut it short."""
    stdout: IO[Any]
    stderr: IO[Any]


class Result(NamedTuple):
    """What a finished git left: its exit status, its stdout (`raw`) and its stderr."""

    status: int
    raw: bytes
    stderr: str

    @property
    def text(self) -> str:
        """The output without its last line end."""
        return os.fsdecode(self.raw).removesuffix("\n")

    @property
    def lines(self) -> list[str]:
        """The output's lines, without their ends."""
        return self.text.split("\n") if self.raw else []

    @property
    def fields(self) -> list[str]:
        """The output of a `-z` command."""
        return os.fsdecode(self.raw).split("\0")[:-1]


class Object(NamedTuple):
    """A commit, tree, blob or tag."""

    id: str
    type: str
    size: int


class GitProcess(Protocol):
    """A git that has been started, through sh or through `subprocess`."""

    def wait(self) -> int: ...

    def terminate(self) -> None: ...


def clean_environment() -> dict[str, str]:
    """Our environment, without what would point git at the caller's repository."""
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def nul_joined(paths: Iterable[str]) -> bytes:
    """The input for a `-z --stdin` command."""
    return os.fsencode("".join(f"{path}\0" for path in paths))


def line_joined(lines: Iterable[str]) -> bytes:
    """The input for a command that reads lines."""
    return os.fsencode("".join(f"{line}\n" for line in lines))


class Git(NamedTuple):
    """Git, bound to a place. Calling it runs a command and waits for the result.

    Naming the git dir outright means that a worktree which has lost its `.git` file can never be
    answered for by the checkout around it.
    """

    prefix: tuple[str, ...]
    env: Mapping[str, str]
    git_dir: Path | None = None

    @classmethod
    def at(cls, cwd: Path, git_dir: Path | None = None, work_tree: Path | None = None) -> Git:
        """Git that runs in `cwd`, and finds for itself whatever is not given."""
        prefix = ["-C", str(cwd)]
        if git_dir:
            prefix.append(f"--git-dir={git_dir}")
        if work_tree:
            prefix.append(f"--work-tree={work_tree}")
        return cls(tuple(prefix), {}, git_dir)

    def with_config(self, *settings: str) -> Git:
        """A copy with further `key=value` settings."""
        prefix = list(self.prefix)
        for setting in settings:
            prefix += ["-c", setting]
        return self._replace(prefix=tuple(prefix))

    def with_env(self, **variables: str) -> Git:
        """A copy with further environment variables."""
        return self._replace(env={**self.env, **variables})

    def with_index(self, index: Path) -> Git:
        """A copy that uses a private, self-contained index file."""
        private = self.with_config(
            "core.splitIndex=false", "core.fsmonitor=", "core.ignoreStat=false"
        )
        return private.with_env(GIT_INDEX_FILE=str(index))

    def start(self, *args: str | Path, **options: Unpack[Options]) -> Call:
        """Starts git and returns, so that independent calls run side by side."""
        return Call(self, [str(arg) for arg in args], options)

    def __call__(self, *args: str | Path, **options: Unpack[Options]) -> Result:
        return self.start(*args, **options).wait()

    @property
    def reader(self) -> Reader | None:
        """The reader of its object store, while a call has the repository open."""
        if not self.git_dir:
            return None
        is_linked = self.git_dir.parent.name == "worktrees"
        common = self.git_dir.parent.parent if is_linked else self.git_dir
        return reader.of(common, self.env, lambda store: partial(_start_batch, common, store))

    def about(self, ids: Iterable[str], *args: str, **options: Unpack[Options]) -> Result:
        """Runs a command whose answer these revisions alone decide. If all are ids, it is run only once."""
        store = self.reader
        if not store or not stored.are_ids(*ids):
            return self(*args, **options)
        question = (args, options.get("input"))
        result: Result = store.memo.get(question) or self(*args, **options)
        store.memo[question] = result
        return result

    def objects(self, names: Iterable[str]) -> dict[str, Object]:
        """Looks up revisions, leaving out those that do not exist."""
        asked = list(dict.fromkeys(names))
        store = self.reader if len(asked) <= _MOST_SINGLE_QUESTIONS else None
        lines = store.look_up(asked) if store else None
        if lines is None:
            lines = self(*reader.LOOK_UP, input=line_joined(asked)).lines
        answers = zip(asked, map(_OBJECT.fullmatch, lines), strict=True)
        return {name: Object(each[1], each[2], int(each[3])) for name, each in answers if each}

    def ids(self, *names: str) -> dict[str, str]:
        """The object id of each of the revisions that exists."""
        return {name: found.id for name, found in self.objects(names).items()}

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Whether `newer` is `older` or descends from it."""
        if older == newer:
            return True
        asking = ("merge-base", "--is-ancestor", older, newer)
        return self.about([older, newer], *asking, ok=(0, 1)).status == 0

    def merge_base(self, *commits: str) -> str:
        """The best ancestor that the first has in common with any of the rest. Empty if none."""
        return self.about(commits, "merge-base", *commits, ok=(0, 1)).text

    def update_refs(self, reason: str, *instructions: str) -> None:
        """Carries out instructions for `git update-ref --stdin`: all of them, or none."""
        arguments = ("update-ref", "--no-deref", "-m", f"agentwt: {reason}", "--stdin")
        self(*arguments, input=line_joined(instructions), uninterruptible=True)

    def private_commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        """A commit for our own bookkeeping, which needs no identity and no signing key."""
        flags = []
        for parent in dict.fromkeys(parents):
            flags += ["-p", parent]
        git = self.with_env(**_OWN_IDENTITY)
        return git("commit-tree", "--no-gpg-sign", *flags, tree, input=line_joined([message])).text


class Call:
    """One running git.

    Its streams are anonymous files, not pipes: sh reads those slowly, and stalls for seconds on one
    that a hook's daemon keeps open.
    """

    def __init__(self, git: Git, args: list[str], options: Options) -> None:
        if any("\0" in arg for arg in args):
            raise AgentwtError("usage", "an argument contains a NUL character")
        self._git = git
        self._args = args
        self._options = options
        self._spawn()

    def _spawn(self) -> None:
        options = self._options
        self._stdout = _anonymous_file()
        self._stderr = _anonymous_file()
        with _anonymous_file() as stdin:
            stdin.write(options.get("input", b""))
            stdin.seek(0)
            stdout = options.get("stdout", self._stdout)
            stderr = options.get("stderr", self._stderr)
            self._process = _start(
                self._git,
                self._args,
                (stdin, stdout, stderr),
                keep=locks.held_descriptors(),
                own_session=options.get("uninterruptible", False),
            )

    def _finish(self) -> Result:
        with self._stdout, self._stderr:
            try:
                status = self._process.wait()
            except KeyboardInterrupt:
                # Whoever cleans up after the interruption must not race with this git.
                with suppress(OSError):
                    if not self._options.get("uninterruptible") and not _is_reaped(self._process):
                        self._process.terminate()
                    self._process.wait()
                raise
            self._stdout.seek(0)
            self._stderr.seek(0)
            return Result(status, self._stdout.read(), os.fsdecode(self._stderr.read()))

    def wait(self) -> Result:
        """Waits for the result. Git is run again for a while if another git was in its way."""
        ok = self._options.get("ok", (0,))
        waited = 0.0
        pause = 0.02
        while True:
            result = self._finish()
            if ok is None or result.status in ok:
                return result
            if waited > _RETRY_SECONDS or not _TRANSIENT.search(result.stderr):
                raise GitError(self._args[0], result.stderr or f"exit status {result.status}")
            time.sleep(pause)
            waited += pause
            if "packed-refs.lock" in result.stderr:
                waited += 1  # git has itself waited a second for this one
            pause = min(pause * 2, 0.5)
            self._spawn()


def _is_reaped(process: GitProcess) -> bool:
    """Whether sh has collected the process, whose id may then be another's. `subprocess` checks that."""
    return getattr(process, "exit_code", None) is not None


def _start(
    git: Git, args: Sequence[str], streams: Sequence[IO[Any]], keep: list[int], own_session: bool
) -> GitProcess:
    """Starts git with these three streams, and with the descriptors in `keep`."""
    argv = [_program(os.environ.get("PATH")), *git.prefix, *args]
    env = {**clean_environment(), "LANGUAGE": "en", **git.env}
    start = _start_porcelain if args[0] in _PORCELAIN else _start_plumbing
    with SPAWNING:
        return start(argv, env, streams, keep, own_session)


def _start_plumbing(
    argv: Sequence[str],
    env: Mapping[str, str],
    streams: Sequence[IO[Any]],
    keep: list[int],
    own_session: bool,
) -> GitProcess:
    stdin, stdout, stderr = streams
    return subprocess.Popen(
        argv,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        env=env,
        pass_fds=keep,
        start_new_session=own_session,
    )


def _start_porcelain(
    argv: Sequence[str],
    env: Mapping[str, str],
    streams: Sequence[IO[Any]],
    keep: list[int],
    own_session: bool,
) -> GitProcess:
    import sh

    stdin, stdout, stderr = streams
    # sh would give git a terminal of its own, and rejects this option beside a real one.
    no_terminal = {} if stdout.isatty() else {"_tty_out": False}
    # sh encodes arguments strictly; Latin-1 carries any bytes through.
    arguments = [os.fsencode(arg).decode("latin-1") for arg in argv[1:]]
    command: Any = sh.Command(argv[0])
    running = command(
        *arguments,
        _in=stdin,
        _out=stdout,
        _err=stderr,
        _env=env,
        _encoding="latin-1",
        _pass_fds=set(keep),
        _new_session=own_session,
        _bg=True,
        _bg_exc=False,
        _return_cmd=True,
        **no_terminal,
    )
    process: GitProcess = running.process
    return process


def _start_batch(
    common: Path, store: dict[str, str], args: Sequence[str], stdin: IO[bytes], stdout: IO[bytes]
) -> GitProcess:
    """Starts a reader's git, without the index, which it would read for nothing."""
    git = Git.at(common, common).with_env(**store, GIT_INDEX_FILE=f"{common}/agentwt/no-index")
    with open(os.devnull, "wb") as stderr, locks.signals_blocked():
        return _start(git, args, (stdin, stdout, stderr), keep=[], own_session=True)


def refs_without(branches: Iterable[str]) -> list[str]:
    """Arguments for `rev-list` that name every branch but these, every tag and every remote's ref."""
    exclusions = [f"--exclude={branch}" for branch in sorted(branches) if branch]
    return [*exclusions, "--branches", "--tags", "--remotes"]


def _anonymous_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # works on a full or read-only disk too
        return open(os.memfd_create("git"), "w+b")
    return tempfile.TemporaryFile()


@cache
def _program(search_path: str | None) -> str:
    program = shutil.which("git", path=search_path)
    if not program:
        raise AgentwtError("unsupported", "git was not found on PATH; git 2.38 or newer is needed")
    return program
