import shutil
import sys
import zipfile

from tests.scratch import PROJECT


def test_a_wheel_has_everything_and_works_without_the_extra(repo, home):
    source = shutil.copytree(
        PROJECT, home / "source", ignore=shutil.ignore_patterns(".*", "*.egg-info", "build")
    )
    repo.run(
        sys.executable, "-c", "import setuptools.build_meta as b; b.build_wheel('..')", cwd=source
    )
    (path,) = home.glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        names = wheel.namelist()
        wheel.extractall(home / "site")
    modules = {str(each.relative_to(PROJECT)) for each in PROJECT.glob("git_agent_wt/**/*.py")}
    assert modules | {"git_agent_wt/py.typed"} <= set(names)
    assert any(name.endswith("/share/man/man1/git-agentwt.1") for name in names)

    (home / "site/mcp.py").write_text("raise ImportError('absent')")
    tool, env = (sys.executable, "-m", "git_agent_wt"), {"PYTHONPATH": str(home / "site")}
    repo.run(*tool, "install", "hooks", "man", env=env)
    assert (repo.path / ".git/hooks/pre-remove").read_bytes() == (
        PROJECT / "hooks/pre-remove"
    ).read_bytes()
    assert (home / ".local/share/man/man1/git-agentwt.1").read_bytes() == (
        PROJECT / "man/git-agentwt.1"
    ).read_bytes()
    (line,) = repo.run(*tool, "mcp", env=env, status=1).err.splitlines()
    assert "git-agentwt[mcp]" in line
