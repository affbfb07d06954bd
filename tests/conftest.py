import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading

import pytest

pytest.register_assert_rewrite("tests.scratch", "tests.whole.ledger")

from tests import folding_disk  # noqa: E402
from tests.forge import server  # noqa: E402
from tests.forked import Forked  # noqa: E402
from tests.scratch import Scratch, eventually, kill_marked, require, started_here  # noqa: E402

GITCONFIG = """
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[maintenance]
auto = false
[gc]
auto = 0
[core]
fsync = none
editor = true
[agentwt]
gcInterval = never
"""


def pytest_configure(config):
    """Gives the programs that we start ordinary signals and file permissions, even under nohup or as root."""
    config.rustup_home = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # unlike SIG_IGN, a handler is not inherited
    if sys.platform == "linux" and os.geteuid() == 0:
        capbset_drop, dac_override, dac_read_search = 24, 1, 2
        for capability in (dac_override, dac_read_search):
            ctypes.CDLL(None).prctl(capbset_drop, capability, 0, 0, 0)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Isolates HOME and git's config, and fails a test that leaves a process behind."""
    home = tmp_path.resolve() / "home"
    home.mkdir()
    (home / ".gitconfig").write_text(GITCONFIG)
    for name in os.environ:
        if name.startswith(
            ("GIT_", "AGENTWT_", "XDG_", "CLAUDE_", "CODEX_", "NO_COLOR", "VIRTUAL_ENV", "PYTHON")
        ):
            monkeypatch.delenv(name)
        if name.startswith(("GH_", "GITHUB_", "GL_", "GLAB_", "GITLAB_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(home.parent))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.chdir(home)
    yield home
    (home / "go").touch()
    try:
        eventually(lambda: not started_here(), 30)
    finally:
        kill_marked(f"HOME={home}")


@pytest.fixture
def repo(home, tmp_path_factory):
    """A copy of a repository with one commit, which the first test to ask for it makes."""
    original = tmp_path_factory.getbasetemp() / "original"
    if not original.exists():
        Scratch.create(home.parent / "original").path.rename(original)
    repo = Forked(shutil.copytree(original, home.parent / "repo", copy_function=shutil.copy))
    repo.git("update-index", "--refresh")
    return repo


@pytest.fixture
def real(repo):
    """The same repository, where every call starts the real executable through git."""
    return Scratch(repo.path)


@pytest.fixture(params=server.HOSTS)
def forge(request, repo, home, monkeypatch):
    """Puts `origin` on a forge on loopback, once for `gh` and once for `glab`.

    Only the variables that the tests need stay, so there is no token, keyring or way past the proxy.
    """
    require("sh", "-c", f"command -v {request.param}")
    for name in set(os.environ) - {"HOME", "PATH", "LC_ALL", "TMPDIR"}:
        if not name.startswith(("GIT_", "PYTEST_")):
            monkeypatch.delenv(name)
    with server.Forge(home / "forge", request.param) as forge:
        for name, value in forge.log_in().items():
            monkeypatch.setenv(name, value)
        repo.sh(f"git init -q --bare {forge.bare()}; git remote add origin {forge.remote()}")
        repo.git("push", "-qu", "origin", "main")
        threading.Thread(target=forge.serve_forever, args=[0.02]).start()
        yield forge
        forge.is_awake.set()
        forge.shutdown()


@pytest.fixture
def spawn():
    """Starts bystanders, which end with the test. Each echoes a line to show that it is in place."""
    started = []

    def spawn(script, cwd):
        process = subprocess.Popen(
            ["sh", "-c", script], cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        started.append(process)
        process.stdin.write(b"\n")
        process.stdin.flush()
        process.stdout.readline()
        return process

    yield spawn
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def mount():
    """Mounts until the test ends. That takes root, so elsewhere the test is skipped."""
    points = []

    def mount(*args):
        args[-1].mkdir(parents=True, exist_ok=True)
        require("mount", *args)
        points.append(args[-1])
        return args[-1]

    yield mount
    for point in reversed(points):
        subprocess.run(["umount", "--lazy", point], capture_output=True)


@pytest.fixture
def mac(repo, home):
    """A clone of the repository on a disk that ignores case and Unicode form."""
    with folding_disk.mounted(home.parent) as disk:
        repo.git("clone", "-q", "--template=", ".", disk / "repo")
        clone = Forked(disk / "repo")
        clone.git("remote", "remove", "origin")
        yield clone
        clone.settle()


@pytest.fixture
def permissions(repo):
    """Skips the test where a file's mode binds no one."""
    if repo.sh('touch "$HOME/shut"; chmod 0 "$HOME/shut"; cat "$HOME/shut" && echo open || true'):
        pytest.skip("file permissions do not bind this user")
