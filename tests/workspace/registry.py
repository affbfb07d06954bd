"""Packages of our own making, served on loopback to the real installers."""

import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

WHEEL = "plain-1.0-py3-none-any.whl"
# It reads the project's sources, as a code generator would.
GENERATE = 'cat "$INIT_CWD/a.txt" >generated'


def npm_package(folder, name, **manifest):
    contents = {
        "package.json": json.dumps({"name": name, "version": "1.0.0", **manifest}),
        "index.js": f"#!/usr/bin/env node\nconsole.log('{name}')\n",
    }
    with tarfile.open(folder / f"{name}.tgz", "w:gz") as archive:
        for path, text in contents.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


def wheel(folder):
    with zipfile.ZipFile(folder / WHEEL, "w") as archive:
        about = "plain-1.0.dist-info"
        archive.writestr("plain.py", "print('plain')\n")
        archive.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: plain\nVersion: 1.0\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{about}/RECORD", "".join(f"{name},,\n" for name in archive.namelist()))


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@contextmanager
def serving(folder):
    """Yields the address of `plain.tgz`, `built.tgz` and a wheel."""
    npm_package(folder, "plain", bin="index.js")
    npm_package(folder, "built", scripts={"postinstall": GENERATE})
    wheel(folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
