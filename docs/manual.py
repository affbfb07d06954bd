"""Writes the man page's COMMANDS and OPTIONS from the request types. `make man` runs it."""

import re
import textwrap
from collections import defaultdict
from pathlib import Path

from git_agent_wt import verbs

PAGE = Path(__file__).parent.parent / "man/git-agentwt.1"
NOTICE = '.\\" `make man` writes this section from git_agent_wt/verbs/.'
TIME = "TIME is a number of seconds, or a number with one of the units s, m, h, d and w."


def updated(page):
    """The page with both sections written anew."""
    before, _, rest = page.partition(".SH COMMANDS\n")
    _, title, after = rest.partition(".SH HOW A RUN ENDS\n")
    lines = [".SH COMMANDS", NOTICE, *commands(), ".SH OPTIONS", NOTICE, *roff(TIME), *options()]
    return before + "\n".join(lines) + "\n" + title + after


def commands():
    for title, names in verbs.SECTIONS.items():
        yield f".SS {title}"
        for name in names:
            yield from command(name)


def command(name):
    request = verbs.request_type(name)
    parameters = request.parameters().values()
    paragraphs = request.__doc__.split("\n\n")
    for alias, meant in verbs.ALIASES.items():
        if meant == name:
            paragraphs[-1] += f" Alias: `{alias}`."
    if flags := [long_flag(each) for each in parameters if each.flags]:
        paragraphs.append(f"Options: {' '.join(flags)}")
    yield from entry([name, *(each.value for each in parameters if not each.flags)], paragraphs)


def options():
    """An entry for each. One that shares its flag with another says whose it is."""
    users = defaultdict(list)
    for name in verbs.VERBS:
        for parameter in verbs.request_type(name).parameters().values():
            if parameter.flags:
                users[parameter].append(f"`{name}`")
    flags = [long_flag(each) for each in users]
    for option in sorted(users, key=long_flag):
        sentences = [option.help, option.manual]
        if option.repeatable and option.value:
            sentences.append("Repeatable.")
        if flags.count(long_flag(option)) > 1:
            sentences.insert(0, f"({', '.join(users[option])})")
        yield from entry([", ".join(option.flags), option.value], [" ".join(sentences)])


def long_flag(option):
    return next(flag for flag in option.flags if flag.startswith("--"))


def entry(title, paragraphs):
    yield ".TP"
    yield f".B {escaped(' '.join(title).strip())}"
    for number, paragraph in enumerate(paragraphs):
        if number:
            yield ".IP"
        yield from roff(paragraph)


def roff(paragraph):
    """Each sentence starts a line, so that a change to one leaves the others' lines alone."""
    text = re.sub(r"`(.*?)`", r"\\fB\1\\fR", escaped(" ".join(paragraph.split())))
    for sentence in re.split(r"(?<=\.) ", text):
        for line in textwrap.wrap(sentence, 78, break_long_words=False, break_on_hyphens=False):
            yield f"\\&{line}" if line.startswith((".", "'")) else line


def escaped(text):
    return text.replace("\\", "\\e").replace("-", "\\-")


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
