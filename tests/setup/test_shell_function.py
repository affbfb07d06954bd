import pytest

from tests.scratch import with_constants


@pytest.mark.parametrize("before", [b"alias l=ls", b"alias l=ls\r\n\r\n", b"\xff\n"])
def test_a_start_up_file_comes_back_byte_for_byte(repo, home, before):
    (home / "dotfile").write_bytes(before)
    (home / ".bashrc").symlink_to("dotfile")
    repo.each("install shell", "install shell")
    assert (home / "dotfile").read_bytes().count(b"Installed by") == 1
    repo.wt("uninstall shell")
    assert (home / ".bashrc").is_symlink() and (home / "dotfile").read_bytes() == before
    assert not (home / ".zshrc").exists() and not list(home.rglob("awt.*"))


@pytest.mark.parametrize("present", [None, ".bash_profile", ".profile"])
def test_a_macs_terminal_gets_the_function_and_keeps_its_profile(real, home, present):
    if present:
        (home / present).write_text("MINE=kept\n")
    real.wt("install shell", env=with_constants(real, "setup.home_files", _TERMINALS_LOG_IN=True))
    said = real.run("bash", "--login", "-c", "type -t awt; echo $MINE").out
    assert said.split() == (["function", "kept"] if present else ["function"])
    assert real.run("sh", "-l", "-c", "command -v awt || echo none").out == "none\n"
    real.wt("uninstall shell")
    left = {path.name: path.read_text() for path in home.glob(".*profile")}
    assert left == ({present: "MINE=kept\n"} if present else {})


def test_lines_after_ours_stay_lines(repo, home):
    repo.sh("printf one >~/.bashrc; git agentwt install shell; echo two >>~/.bashrc")
    repo.wt("uninstall shell")
    assert (home / ".bashrc").read_text() == "one\ntwo\n"


def test_a_file_that_cannot_be_written_is_left_to_the_user(repo, permissions):
    repo.sh("touch ~/.bashrc; chmod a-w ~/.bashrc")
    assert "awt.sh" in repo.wt("install shell", status=1).out
