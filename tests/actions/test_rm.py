"""Removing several worktrees at once."""


def test_removing_many_carries_on_past_refusals(repo):
    repo.each("enter a", "enter b", "enter c")
    repo.sh("echo x >.agentwt/a/new")
    assert repo.json("rm --older-than 1h")["results"] == []
    assert "would remove b" in repo.wt("exit --all --remove --dry-run", status=3).out
    results = repo.json("exit --all --remove --older-than 0s", status=3)["results"]
    assert [each["outcome"] for each in results] == ["refused", "removed", "removed"]
    assert repo.states() == {"a": "active"}


def test_deleting_a_file_is_a_change(repo):
    repo.enter("w", "rm a.txt; touch -t 209901010000 .")
    assert repo.json("rm -f --older-than 0s")["results"] == []
