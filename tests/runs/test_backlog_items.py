"""How the text of a backlog file is read."""

from itertools import islice

import pytest

from git_agent_wt.runs.backlog import items, markdown, ticks
from git_agent_wt.runs.backlog.items import Item, LeftOut

BACKLOG = """---
tags:
  - planning
---
# To do

Some words.

- Rename the signer
  It is in `signer.py`:

  - keep an alias
- ~~Use SQLite~~
  - and its detail
*\xa0[Link](x) it

```
- [ ] an example
```
<!--
- [ ] later
-->
---
10) Drop Node 6
"""


def tasks_of(text):
    return [each for each in items.read(text) if isinstance(each, Item)]


def read(text):
    """A task's text, or else why and what is left out."""
    return [
        f"{each.why}: {each.text}" if isinstance(each, LeftOut) else each.text
        for each in items.read(text)
    ]


@pytest.mark.parametrize("lines_at_once", [2, 3, 5, 2000])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_each_open_item_is_a_task(line_end, lines_at_once, monkeypatch):
    monkeypatch.setattr(markdown, "_LINES_AT_ONCE", lines_at_once)
    assert read(BACKLOG.replace("\n", line_end)) == [
        "Rename the signer\nIt is in `signer.py`:\n\n- keep an alias",
        "dropped: ~~Use SQLite~~",
        "[Link](x) it",
        "Drop Node 6",
    ]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("[x] a\n\n---\n\n[ ] b\n  more\n[ ] c\n---", ["done: a", "b\nmore", "c"]),
        ("* [] a\n-[ ] b\n1. [ ]* c\n☐ d\n☑ e", ["a", "b", "c", "d", "done: e"]),
        ("- [-] a\n- [~] b\n- [ X ] c", ["not-open: a", "not-open: b", "done: c"]),
        ("- a\n  - b\n- [ ] c", ["note: a", "c"]),
        ("- [ ] a\n  - [x] b\n  - [ ] c", ["a\n- [x] b\n- [ ] c"]),
        ("- [x] a\n  - [x] b\n  - [ ] c\n  - d", ["done: a", "done: b", "c"]),
        ("- a\n  - [ ] b", ["b"]),
        ("- [ ] ~~a~~\n  - [ ] b", ["dropped: ~~a~~"]),
        ("# Done\n- [ ] Show ✅", ["Show ✅"]),
        ("- [ ] 1. a\n- [ ] 1.1 b\n  - c\n- [ ] 10. d", ["1. a\n- [ ] 1.1 b\n  - c", "10. d"]),
        ("- [x] 1. a\n- [ ] 1.1 b\n- [ ] 1.2 c", ["done: 1. a", "1.1 b", "1.2 c"]),
        ("- [ ]\n- [ ] <!-- fill in -->\n- [ ] ...\n- [ ] a", ["a"]),
        ("> - [ ] a\n\n    - [ ] b\n\n- [ ] c", ["c"]),
        ("- [P] a\n- [1] b\n- [x](url)", ["[P] a", "[1] b", "[x](url)"]),
        ("- ✅ a\n- b ✔️ (1.2)\n- Show `✓`", ["done: ✅ a", "done: b ✔️ (1.2)", "Show `✓`"]),
        ("- DONE a\n- b (done)\n- Done button", ["done: DONE a", "done: b (done)", "Done button"]),
        ("- a\n- **Acceptance:** b", ["a", "note: **Acceptance:** b"]),
        ("# Done\n## May\n- a\n# Next\n- b", ["done: a", "b"]),
        ("- a\nDone:\n- b\n\nNow these.\n- c", ["a", "done: b", "c"]),
        ("Done\n----\n- a\n## Won't do\n- b\n## Notes\n- c", ["done: a", "dropped: b", "note: c"]),
        ("+++\na = [\n]\n+++\nb", ["b"]),
        ("---\n- a\n---\n- b", ["a", "b"]),
        ("# To do\none\n \n#2 is broken\n***\n```\n- code\n```", ["one", "#2 is broken"]),
        ("TODO\na\nb\n---\n~~c~~\nDone:\nd", ["a", "b", "dropped: ~~c~~", "done: d"]),
        ("| a | b |\n|---|---|\n| c | d |", []),
        ("".join(f"{'  ' * n}- x\n" for n in range(15)) + "\n# Next\n- [ ] a", ["note: x", "a"]),
    ],
)
def test_what_is_a_task(text, found):
    assert read(text) == found


@pytest.mark.parametrize(
    "heading",
    ["✅ Completed", "2. Done (May)", "Recently shipped", "Phase 1 - DONE", "Phase 1 ✅", "Fixed"],
)
def test_a_heading_that_says_done(heading):
    assert read(f"## {heading}\n- a") == ["done: a"]


@pytest.mark.parametrize(
    "heading", ["Not done", "Half-finished", "Complete the parser", "Fixed width fonts", "✅ TODO"]
)
def test_a_heading_that_does_not(heading):
    assert read(f"## {heading}\n- a") == ["a"]


def test_an_item_has_the_headings_and_the_prose_above_it_and_no_other_item():
    text = """# Shop

For admins.

> - quoted

## Import
Elsewhere.
## Export
As CSV.

Orders:
- [ ] a
- note
Users:
- [x] parent
  - [ ] b

Afterwards.
"""
    above = "# Shop\n\nFor admins.\n\n## Export\n\nAs CSV."
    assert tasks_of(text) == [
        Item("a", ("# Shop", "## Export", "Orders:"), f"{above}\n\nOrders:"),
        Item("b", ("# Shop", "## Export", "Users:", "parent"), f"{above}\n\nUsers:\n\nparent"),
    ]


def test_long_prose_loses_its_start():
    [item] = tasks_of("word " * 5000 + "last.\n\n- a")
    assert len(item.context) < 5000 and item.context.endswith("last.")


@pytest.mark.parametrize("line", ["- a\n", "[ ] a\n", "a\n"])
def test_a_file_is_parsed_only_as_far_as_it_is_read(line, monkeypatch):
    parse, parsed = markdown._parse, []
    monkeypatch.setattr(markdown, "_parse", lambda lines: parsed.extend(lines) or parse(lines))
    assert len(list(islice(items.read(line * 100_000), 300))) == 300
    assert len(parsed) < 10_000


def test_a_box_at_the_end_of_a_long_file_makes_notes_of_the_rest():
    assert [each.text for each in tasks_of("- a\n" * 2500 + "- [ ] b")] == ["b"]


@pytest.mark.parametrize(
    ("original", "text", "expected"),
    [
        ("- [ ] a\n- [x] b\n", "- [x] a\n- [x] b\n- [x] c\n", "- [ ] a\n- [x] b\n- [x] c\n"),
        ("\ufeff[] a\n", "\ufeff[X] a\r\n", "\ufeff[] a\r\n"),
        ("- [x] a\n- [ ] a\n", "- [x] a\n- [-] a\n", "- [x] a\n- [ ] a\n"),
        ("- [ ] a\n- [x] b\n", "- [x] a, but c\n- [ ] b\n", "- [x] a, but c\n- [ ] b\n"),
    ],
)
def test_only_a_tick_is_taken_back(original, text, expected):
    assert ticks.reopened(text, original) == expected
