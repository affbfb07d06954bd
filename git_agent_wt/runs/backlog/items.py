"""Which items of a backlog are tasks, and what stands above each.

In a file with checkboxes, the tasks are the outermost open ones. In any other they are the top-level
items, or with no list the lines, unless they or their headings say that they are done.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from git_agent_wt.runs.backlog import markdown
from git_agent_wt.runs.backlog.markdown import LABEL, TOP_ITEM, Block, ItemLine

Why = Literal["done", "dropped", "not-open", "note", "landed", "started"]

_LONGEST_PROSE = 4000
"""Under one heading. More than that loses its start."""
_CHECK_MARK = re.compile(r"[✓✔✅☑🗸]|:(white|heavy)_check_mark:|\[[xX]\](?!\()")
_STRUCK = re.compile(r"[*_]*(~~.+~~|<(s|del|strike)>)")
_FINISHED = "done|completed?|finished|shipped|released|implemented|fixed|resolved|closed|archived?"
_SAYS_DONE = re.compile(
    rf"(?i:^\W*(done|completed)\W*(:| [-–—] |$)|[(\[]({_FINISHED})[)\]]\W*$)"
    r"|^\W*DONE\b|[-–—:] \W*(DONE|COMPLETED?)\W*$"
)
_SAYS_NOTE = re.compile(r"(?i)\W*(note|acceptance( criteria)?|done when)[*_]*:")
_HEADINGS: dict[Why, str] = {
    "done": rf"(already |recently |what.s )?({_FINISHED})( (in|on|so far|tasks|items|work)\b.*)?"
    rf"|(done|completed|finished|shipped)\b.*|.*( [-–—]|[:(\[]) ?({_FINISHED})",
    "dropped": r"dropped|cancell?ed|rejected|won.?t (do|fix)|out of scope|non.goals",
    "note": r"notes?|legend|references",
}
_HEADING_OF_A_BACKLOG = re.compile(r"(?i)to.?do|tasks|checklist|backlog|next")


class Item(NamedTuple):
    """An item that is a task."""

    text: str
    """Its first line, without bullet or box, and the lines under it."""
    headings: tuple[str, ...] = ()
    """The outermost first. They include labels, and the first lines of the items that it is in."""
    context: str = ""
    """Those headings, each with its prose."""


@dataclass(frozen=True)
class LeftOut:
    """An item that is no task."""

    text: str
    """Its first line."""
    why: Why


@dataclass
class _Section:
    """A heading, a label or an item, for as long as the reader is under it."""

    depth: int
    title: str
    prose: str = ""
    why_left_out: Why | None = None


def read(text: str) -> Iterator[Item | LeftOut]:
    """The items in their order. The text is parsed only as far as they are asked for."""
    document = markdown.Document(text)
    has_boxes = document.has_boxes()
    blocks = document.blocks() if document.has_a_list() else document.blocks_by_line()
    if has_boxes:
        blocks = _with_numbered_steps(blocks)
    sections = [_Section(0, "")]
    settled_until = 0
    for block in blocks:
        if block.start < settled_until:
            continue
        _leave_sections(sections, block)
        if block.kind == "heading":
            title = block.lines[0].strip()
            sections.append(_Section(block.depth, title, why_left_out=_why_of_heading(title)))
            continue
        if block.kind != "item":
            _add_prose(sections[-1], block)
            continue
        line = markdown.split(block.lines[0])
        why = _why_left_out(line, sections, has_boxes)
        if has_boxes and why not in (None, "dropped") and _has_inner_boxes(block):
            sections.append(_Section(block.depth, line.words))
        else:
            settled_until = block.end
        if not why and (item := _item(block, sections)):
            yield item
        elif why and (line.box or (block.depth == TOP_ITEM and settled_until == block.end)):
            yield LeftOut(line.words, why)


def _with_numbered_steps(blocks: Iterator[Block]) -> Iterator[Block]:
    """Puts 2.1 and 2.2 into an open item 2, though they are not indented, as Kiro writes them."""
    parent, prefix = None, ""
    for block in blocks:
        line = markdown.split(block.lines[0])
        if parent and block.start < parent.end:
            continue
        if parent and block.depth == parent.depth and line.box and line.words.startswith(prefix):
            steps = [f"  {each}".rstrip() for each in block.lines]
            gap = [""] * (block.start - parent.end)
            parent = parent._replace(lines=[*parent.lines, *gap, *steps])
            continue
        if parent:
            yield parent
        number = re.match(r"(\d+(\.\d+)*)\.? ", line.words)
        if block.kind == "item" and line.is_open and number:
            parent, prefix = block, f"{number[1]}."
        else:
            parent = None
            yield block
    if parent:
        yield parent


def _leave_sections(sections: list[_Section], block: Block) -> None:
    """Drops the sections that end before the block. Prose ends a label's list."""
    depth = block.depth if block.kind in ("heading", "item") else LABEL
    while sections[-1].depth >= depth:
        sections.pop()


def _add_prose(section: _Section, block: Block) -> None:
    quotes_a_list = any(re.match(r"[\s>]*([-+*]|\d+[.)]|\[.?\]) ", line) for line in block.lines)
    if quotes_a_list:
        return
    prose = "\n".join([section.prose, "", *block.lines]).strip()
    section.prose = prose if len(prose) <= _LONGEST_PROSE else f"…{prose[-_LONGEST_PROSE:]}"


def _why_of_heading(title: str) -> Why | None:
    words = re.sub(r"^[\W\d_]+", "", title.lower()).rstrip("#*_:.!)] ✅✔🎉\ufe0f")
    for why, pattern in _HEADINGS.items():
        if re.fullmatch(pattern, words):
            return why
    if _STRUCK.match(title.lstrip("# ")):
        return "dropped"
    if _CHECK_MARK.search(title) and not _HEADING_OF_A_BACKLOG.search(title):
        return "done"
    return None


def _why_left_out(line: ItemLine, sections: Sequence[_Section], has_boxes: bool) -> Why | None:
    """Why an item is no task, or None if it is one."""
    if line.box and not line.is_open:
        return "done" if re.search("[xX✓✔✅☑☒]", line.box) else "not-open"
    if _STRUCK.match(line.words):
        return "dropped"
    if line.is_open:
        return None
    if has_boxes or _SAYS_NOTE.match(line.words):
        return "note"
    without_code = re.sub(r"`[^`]*`", "code", line.words)
    if _CHECK_MARK.search(without_code) or _SAYS_DONE.search(without_code):
        return "done"
    return next((each.why_left_out for each in sections if each.why_left_out), None)


def _has_inner_boxes(block: Block) -> bool:
    return any(markdown.split(line).box for line in block.lines[1:])


def _item(block: Block, sections: Sequence[_Section]) -> Item | None:
    """The block as an item, or None if it has no words."""
    details = textwrap.dedent("\n".join(block.lines[1:]))
    text = f"{markdown.split(block.lines[0]).words}\n{details}".strip()
    if not re.search(r"[^\W_]", re.sub(r"(?s)\A<!--.*?-->", "", text)):
        return None
    headings = tuple(each.title for each in sections if each.title)
    parts = [part for each in sections for part in (each.title, each.prose) if part]
    return Item(text, headings, "\n\n".join(parts))
