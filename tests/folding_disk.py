"""A disk like a Mac's: a name keeps its spelling, and is found under any case or Unicode form.

Run as a program, this serves the folder STORE at POINT through FUSE.
"""

import os
import subprocess
import sys
import unicodedata
from contextlib import contextmanager
from pathlib import Path

_PLAIN_FIELDS = ("st_ino", "st_mode", "st_nlink", "st_uid", "st_gid", "st_size")
_TIMES = ("st_atime", "st_mtime", "st_ctime")


@contextmanager
def mounted(parent):
    """A folder on such a disk, which on a Mac is `parent` itself. Skips the test if there is none."""
    from tests.scratch import eventually, require

    store, point = parent / "store", parent / "disk"
    store.mkdir()
    point.mkdir()
    if (parent / "DISK").exists():
        yield point
        return
    require("sh", "-c", "command -v fusermount")
    require(sys.executable, "-c", "import fuse; open('/dev/fuse', 'r+b', 0)")
    # Without the test's HOME, since it is none of the processes that the test waits for.
    server = subprocess.Popen([sys.executable, __file__, store, point], env={"PATH": os.defpath})
    try:
        eventually(lambda: point.is_mount() or server.poll() is not None)
        require("mountpoint", point)
        yield point
    finally:
        subprocess.run(["fusermount", "-uzq", point])
        server.kill()
        server.wait()


def _key(name):
    return unicodedata.normalize("NFC", name).casefold()


def _on_path(function):
    return lambda self, path, *args: function(self.stored(path), *args)


class FoldingDisk:
    """The operations that fusepy calls. It answers for any that is missing here."""

    use_ns = True

    def __init__(self, store):
        self._store = store

    def __call__(self, operation, *args):
        return getattr(self, operation)(*args)

    def stored(self, path):
        """Where the store has the path under any spelling, or else where it would be made."""
        if os.path.lexists(self._store + path):
            return self._store + path
        parent, name = os.path.split(path)
        if name.startswith(".fuse_hidden"):  # FUSE's name for a file that is deleted while open
            return os.path.join(self._store, name)
        folder = self.stored(parent)
        spellings = {_key(each): each for each in os.listdir(folder)}
        return os.path.join(folder, spellings.get(_key(name), name))

    chmod = _on_path(os.chmod)
    mkdir = _on_path(os.mkdir)
    open = _on_path(os.open)
    readlink = _on_path(os.readlink)
    rmdir = _on_path(os.rmdir)
    unlink = _on_path(os.unlink)

    def getattr(self, path, handle):
        status = os.lstat(self.stored(path)) if handle is None else os.fstat(handle)
        fields = {name: getattr(status, name) for name in _PLAIN_FIELDS}
        return fields | {name: getattr(status, f"{name}_ns") for name in _TIMES}

    def readdir(self, path, handle):
        return [".", "..", *os.listdir(self.stored(path))]

    def create(self, path, mode):
        return os.open(self.stored(path), os.O_CREAT | os.O_RDWR, mode)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def truncate(self, path, length, handle=None):
        os.truncate(self.stored(path) if handle is None else handle, length)

    def release(self, path, handle):
        os.close(handle)

    def utimens(self, path, times):
        os.utime(self.stored(path), **({"ns": times} if times else {}), follow_symlinks=False)

    def symlink(self, path, target):
        os.symlink(target, self.stored(path))

    def link(self, path, existing):
        os.link(self.stored(existing), self.stored(path))

    def rename(self, old, new):
        """A file that is renamed to its own name takes the new spelling. One that is replaced keeps its own."""
        source, destination = self.stored(old), self.stored(new)
        if source == destination:
            destination = Path(source).with_name(os.path.basename(new))
        os.rename(source, destination)


if __name__ == "__main__":
    import fuse

    STORE, POINT = sys.argv[1:]
    # The kernel takes two spellings for two files, so it must remember nothing about either.
    UNCACHED = {"attr_timeout": 0, "entry_timeout": 0}
    OPTIONS = {"foreground": True, "nothreads": True, "use_ino": True}
    fuse.FUSE(FoldingDisk(STORE), POINT, **OPTIONS, **UNCACHED)
