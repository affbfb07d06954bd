"""Random changes to the files of a checkout. The same seed gives the same changes."""

import os
import shutil

from tests.scratch import picture

FOLDERS = ("", "", "src/", "src/deep/", "my docs/")
NAMES = ("one", "two", "three", "vier ü", "[five]", "-six")
LINES = 24


class Editor:
    def __init__(self, random):
        self.random = random

    def fill(self, top):
        """Gives a new repository files of each kind."""
        for change in (*[self.add_text] * 7, self.add_binary, self.add_link):
            change(top)

    def edit(self, top):
        """Makes one change or a few."""
        weights = {
            self.change_line: 16,
            self.add_text: 3,
            self.add_binary: 1,
            self.add_link: 1,
            self.delete: 2,
            self.rename: 3,
            self.rename_folder: 0.5,
            self.flip_mode: 2,
            self.file_to_folder: 1,
            self.folder_to_file: 0.5,
            self.file_to_link: 0.5,
        }
        how_many = self.random.choice([1, 1, 2, 3])
        for change in self.random.choices(list(weights), list(weights.values()), k=how_many):
            change(top)
        _remove_empty_folders(top)

    def change_line(self, top):
        if path := self._existing(top, "-"):
            lines = path.read_bytes().splitlines(keepends=True)
            lines[self.random.randrange(len(lines))] = self._text(1).encode()
            path.write_bytes(b"".join(lines))

    def add_text(self, top):
        self._free(top).write_text(self._text(LINES))

    def add_binary(self, top):
        self._free(top).write_bytes(b"\0\r\n" + self.random.randbytes(200))

    def add_link(self, top):
        self._free(top).symlink_to(self.random.choice(["src", "one", "nowhere"]))

    def delete(self, top):
        if path := self._existing(top, "-l"):
            path.unlink()

    def rename(self, top):
        if path := self._existing(top, "-l"):
            path.rename(self._free(top))

    def rename_folder(self, top):
        if path := self._existing(top, "d"):
            path.rename(path.with_name(self._word()))

    def flip_mode(self, top):
        if path := self._existing(top, "-"):
            path.chmod(path.stat().st_mode ^ 0o111)

    def file_to_folder(self, top):
        if path := self._existing(top, "-l"):
            path.unlink()
            path.mkdir()
            (path / "inner").write_text(self._text(LINES))

    def folder_to_file(self, top):
        if path := self._existing(top, "d"):
            shutil.rmtree(path)
            path.write_text(self._text(LINES))

    def file_to_link(self, top):
        if path := self._existing(top, "-"):
            path.unlink()
            path.symlink_to("nowhere")

    def _existing(self, top, kinds):
        """`kinds` has the letters that `ls -l` shows first."""
        found = picture(top).items()
        paths = sorted(path for path, (mode, _) in found if mode[0] in kinds and path[0] != ".")
        return top / self.random.choice(paths) if paths else None

    def _free(self, top):
        """A path for a new file. The names are few, so that two sides sometimes pick the same."""
        path = top / (self.random.choice(FOLDERS) + self.random.choice(NAMES))
        on_the_way = [folder for folder in path.parents if top in folder.parents]
        if os.path.lexists(path) or any(each.is_symlink() or each.is_file() for each in on_the_way):
            return top / self._word()
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _word(self):
        return self.random.randbytes(6).hex()

    def _text(self, lines):
        return "".join(f"{self._word()}\n" for _ in range(lines))


def _remove_empty_folders(top):
    for path, (mode, _) in sorted(picture(top).items(), reverse=True):
        if mode[0] == "d" and not os.listdir(top / path):
            (top / path).rmdir()
