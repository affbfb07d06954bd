import pytest

from git_agent_wt.runs import tasks

BACKLOG = """# To do

Some words.

- [ ] Rename the signer
  It is in `signer.py`:

  - keep an alias
- [x] Done
  - and its detail
*\xa0[Link](x) it

```
- an example
```
<!--
- later
-->
---
10) Drop Node 6
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_each_open_item_is_a_task(line_end):
    assert tasks.parse(BACKLOG.replace("\n", line_end)) == [
        "Rename the signer\nIt is in `signer.py`:\n\n- keep an alias",
        "[Link](x) it",
        "Drop Node 6",
    ]


def test_without_a_list_each_line_is_a_task():
    assert tasks.parse("# To do\none\n \n#2 is broken\n") == ["one", "#2 is broken"]


@pytest.mark.parametrize(
    ("prompt", "stem"),
    [
        ("Please rename the signer", "rename-signer"),
        ("Hi!\nCan you drop Node 6?", "drop-node-6"),
        ("I'd like you to write the tests for our parser", "write-tests-parser"),
        ("Add a cache to it", "add-a-cache"),
        ("Größe prüfen", "größe-prüfen"),
        ("Can you do it?", ""),
    ],
)
def test_a_name_has_the_words_that_matter(prompt, stem):
    assert tasks.stem_of(prompt) == stem
