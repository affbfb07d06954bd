"""Reading comments back from what an editor saves."""

import random

import pytest

from git_agent_wt.review import sheet
from git_agent_wt.review.comments import Comment
from git_agent_wt.review.patch import Row

SHOWN = ["diff --git a/f b/f", "+one ", " ", "+", "-two", " }", " }", "+three"]
ROWS = [Row(shown, Comment("f", line, code=shown[1:])) for line, shown in enumerate(SHOWN)]
SHEET = sheet.Sheet(["# Notes", "#"], ROWS)


def typed_under(line, text):
    return sheet.filled(SHEET, [ROWS[line].about._replace(text=text)])[1]


def stripped(text):
    return "\n".join(line.rstrip() for line in text.split("\n"))


@pytest.mark.parametrize("saving", [str, stripped])
@pytest.mark.parametrize(
    ("line", "text"),
    [
        (1, "- a point\n+ another\n# a third\n  indented"),
        (1, "A paragraph.\n\nAnother."),
        (2, "Why this empty line?"),
        (3, "Not this:\n-two\n }\nbut less."),
        (4, "You had:\n-two\nKeep it."),
        (6, "@@ -1 +1 @@\ndiff --git a/g b/g"),
        (7, " starts with a space"),
    ],
)
def test_a_comment_may_look_like_the_diff(saving, line, text):
    reading = sheet.read(SHEET, saving(typed_under(line, text)))
    assert [(each.line, each.text) for each in reading.comments] == [(line, text)]
    assert not reading.damage


def test_any_comments_come_back_as_they_went_in():
    for seed in range(200):
        dice = random.Random(seed)
        places = [Comment(), *(row.about for row in ROWS if row.shown.strip())]
        said = [
            place._replace(text=f"{dice.choice('-+# @')}{seed}{dice.choice(['', chr(10) * 2])}x")
            for place in places
            if dice.random() < 0.4
        ]
        text = dice.choice([str, stripped])(sheet.filled(SHEET, said)[1])
        assert sheet.read(SHEET, text)[::2] == (said, None), seed


def test_damage_is_placed_and_what_was_typed_is_kept():
    reading = sheet.read(SHEET, typed_under(7, "Fine.").replace("-two", "-two  why?"))
    assert reading.damage == "line 8, in f:4"
    assert [(each.line, each.text) for each in reading.comments] == [
        (4, "-two  why?"),
        (7, "Fine."),
    ]


def test_a_comment_whose_line_has_gone_keeps_its_place():
    gone = Comment("g", 9, "Still true.", "old code")
    assert sheet.read(*sheet.filled(SHEET, [gone])).comments == [gone]
