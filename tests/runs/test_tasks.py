import pytest

from git_agent_wt.runs import tasks


@pytest.mark.parametrize(
    ("prompt", "stem"),
    [
        ("Please rename the signer", "rename-signer"),
        ("Hi!\nCan you drop Node 6?", "drop-node-6"),
        ("I'd like you to write the tests for our parser", "write-tests-parser"),
        ("Add a cache to it", "add-a-cache"),
        ("Add a cache to the user lookup", "add-a-cache"),
        ("Implement an internationalisation", "implement-internationalisation"),
        ("Add a percent() helper", "add-percent-helper"),
        ("Let `naturalsize` take a separator", "naturalsize-take-separator"),
        ("Fix a todo", "fix-todo"),
        ("Drop Python 3.10.", "drop-python-3.10"),
        ("T012 [P] [US1] Create the User model", "create-user-model"),
        ("**Task 3:** Stream rows", "stream-rows"),
        ("FR-001: Stream rows", "stream-rows"),
        ("1.2 Read dates", "read-dates"),
        ("404 page for S3", "404-page-s3"),
        ("S3 uploads", "s3-uploads"),
        ("Split src/app/models/user.py", "split-user-py"),
        ("Fix [the login](https://example.com/1) page", "fix-login-page"),
        ("Implement internationalisation everywhere", "implement-internationalisation"),
        ("x" * 100, "x" * 30),
        ("Größe prüfen", "größe-prüfen"),
        ("Can you do it?", ""),
    ],
)
def test_a_name_has_the_words_that_matter(prompt, stem):
    assert tasks.stem_of(prompt) == stem
