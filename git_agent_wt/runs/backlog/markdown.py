"""The headings, prose and list items of a Markdown file, as markdown-it finds them.

People also write checkboxes with no bullet, and "Backend:" for a heading. Those lines are made proper
Markdown for the parser, but a block always has the author's own text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from markdown_it.token import Token

_BOX = r"(?:\[ *(?:[-xX✓✔✅~/>!?*]\ufe0f? *)?\](?![(\[:])|[☐☑☒⬜]\ufe0f?)"
_BULLET = r"(?:[-+*•]|\d{1,9}[.)])"
_LABEL = r"(?:[^-+*•#>|<`~\[\s\d].*:|\*\*[^*\n]+\*\*:?|(?i:to ?do|done))"
_MARKER = re.compile(
    # Kiro puts a star after the box of an optional task.
    rf"\s*(?:{_BULLET}(?:\s+|$|(?={_BOX})))?(?:(?P<box>{_BOX})(?:\*(?=\s))?\s*)?"
)
_IMPROPER_BULLET = re.compile(rf"(?m)^([ \t]*)(?:{_BULLET}?(?={_BOX})|• )")
_LABEL_OF_A_LIST = re.compile(rf"(?m)^(?={_LABEL}\n+ {{0,3}}{_BULLET} )")
_FRONT_MATTER = re.compile(r"(?s)\A\s*(---|\+\+\+) *\n(?=\w[\w -]*[:=]).*?\n(\1|\.\.\.) *(\n|\Z)")
_LINES_AT_ONCE = 2000
_DEEPEST = 200  # the parser silently drops the rest of a file that nests deeper

LABEL = 7
"""The depth of a line such as "Backend:". Headings have 1 to 6, and items more."""
TOP_ITEM = 8


class Block(NamedTuple):
    """A part of the file. An item includes those inside it, which also follow it as blocks."""

    kind: Literal["heading", "item", "paragraph", "aside"]
    """An aside is a table or a quotation."""
    start: int
    lines: Sequence[str]
    depth: int = TOP_ITEM

    @property
    def end(self) -> int:
        return self.start + len(self.lines)


class ItemLine(NamedTuple):
    """A line, taken apart. With no checkbox, `box` is empty."""

    box: str
    words: str
    """What follows its bullet and its box."""

    @property
    def is_open(self) -> bool:
        return self.box.replace(" ", "").rstrip("\ufe0f") in ("[]", "☐", "⬜")


def split(line: str) -> ItemLine:
    """The box and the words of an item's first line."""
    marker = _MARKER.match(line)
    assert marker  # each part is optional
    return ItemLine(marker["box"] or "", line[marker.end() :].rstrip())


class Document:
    """A Markdown text, which is parsed only as far as it is read."""

    def __init__(self, text: str) -> None:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a page
        self._text = _FRONT_MATTER.sub("", text)
        self._lines = self._text.split("\n")

    def has_boxes(self) -> bool:
        """Whether any item has a checkbox."""
        if not self._has_a_line(rf"(?:{_BULLET}[ \t]*)?{_BOX}"):
            return False
        return any(split(each.lines[0]).box for each in self.blocks() if each.kind == "item")

    def has_a_list(self) -> bool:
        """Whether the document has any list item."""
        if not self._has_a_line(rf"{_BULLET}\s|{_BULLET}?{_BOX}"):
            return False
        return any(each.kind == "item" for each in self.blocks())

    def _has_a_line(self, beginning: str) -> bool:
        """Whether a line begins with the pattern. A hundred times as quick as the parser, but it also looks in code."""
        return bool(re.search(rf"\n[ \t]*+(?:{beginning})", f"\n{self._text}"))

    def blocks(self) -> Iterator[Block]:
        """The document's blocks in order, without front matter, code, rules and comments.

        The parser gets a stretch of lines at a time. The last block in a stretch may go on after it,
        so the next stretch begins with that block.
        """
        start, length = 0, _LINES_AT_ONCE
        while start < len(self._lines):
            lines = [line.rstrip() for line in self._lines[start : start + length]]
            tokens = _parse(lines)
            is_the_last = start + length >= len(self._lines)
            whole = len(lines) if is_the_last else _start_of_last_block(tokens, len(lines))
            for block in _blocks(tokens, lines):
                if block.start < whole:
                    yield block._replace(start=start + block.start)
            start += whole
            length = _LINES_AT_ONCE if whole else length * 4

    def blocks_by_line(self) -> Iterator[Block]:
        """The document's blocks, with each line of a paragraph as an item, or else as a label."""
        for block in self.blocks():
            if block.kind != "paragraph":
                yield block
                continue
            for number, line in enumerate(block.lines, block.start):
                if re.fullmatch(_LABEL, line):
                    yield Block("heading", number, [line], LABEL)
                else:
                    yield Block("item", number, [line])


def _parse(lines: Sequence[str]) -> list[Token]:
    from markdown_it import MarkdownIt

    text = _IMPROPER_BULLET.sub(r"\1- ", "\n".join(lines))
    text = _LABEL_OF_A_LIST.sub("###### ", text)
    parser = MarkdownIt(options_update={"maxNesting": _DEEPEST})
    return parser.enable("table").disable("inline").parse(text)


def _start_of_last_block(tokens: Sequence[Token], length: int) -> int:
    """Where parsing can begin again. A paragraph that fills the stretch may be cut anywhere."""
    starts = [each.map[0] for each in tokens if each.map and _is_outermost(each)]
    if not starts or (starts == [0] and tokens[0].type == "paragraph_open"):
        return length
    return starts[-1]


def _is_outermost(token: Token) -> bool:
    return token.level == (1 if token.type == "list_item_open" else 0)


def _blocks(tokens: Sequence[Token], lines: Sequence[str]) -> Iterator[Block]:
    end_of_aside = 0
    for token in tokens:
        if not token.map or token.map[0] < end_of_aside:
            continue
        start, end = token.map
        own = lines[start:end]
        if token.type == "list_item_open":
            yield Block("item", start, own, TOP_ITEM + token.level // 2)
        elif token.level:
            continue
        elif token.type == "heading_open":
            yield _heading(token, start, own)
        elif token.type == "paragraph_open":
            yield Block("paragraph", start, own)
        elif token.type in ("table_open", "blockquote_open"):
            end_of_aside = end
            yield Block("aside", start, own)


def _heading(token: Token, start: int, lines: Sequence[str]) -> Block:
    if len(lines) > 2:  # to Markdown, a rule makes one heading of all the lines above it
        return Block("paragraph", start, lines[:-1])
    is_a_label = token.markup.startswith("#") and not lines[0].lstrip().startswith("#")
    return Block("heading", start, lines[:1], LABEL if is_a_label else int(token.tag[1]))
