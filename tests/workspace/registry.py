"""Packages of our own making, served on loopback to the real installers."""

import hashlib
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


def wheel(folder, name="plain", version="1.0"):
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        about = f"{name}-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        archive.writestr(f"{name}.py", f"print('{name}')\n")
        archive.writestr(f"{about}/METADATA", metadata)
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{about}/RECORD", "".join(f"{name},,\n" for name in archive.namelist()))
    return path


def publish(folder, address, name, version):
    """Adds a release, to the npm registry at the top and to the Python index in `simple`."""
    npm_package(folder, name, version=version)
    archive = (folder / f"{name}.tgz").rename(folder / f"{name}-{version}.tgz")
    shasum = hashlib.sha1(archive.read_bytes()).hexdigest()
    dist = {"tarball": f"{address}/{archive.name}", "shasum": shasum}
    listing = folder / name
    versions = json.loads(listing.read_text())["versions"] if listing.exists() else {}
    versions[version] = {"name": name, "version": version, "dist": dist}
    about = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
    listing.write_text(json.dumps(about))

    built = wheel(folder, name, version)
    digest = hashlib.sha256(built.read_bytes()).hexdigest()
    (folder / "simple" / name).mkdir(parents=True, exist_ok=True)
    with (folder / "simple" / name / "index.html").open("a") as index:
        print(f'<a href="{address}/{built.name}#sha256={digest}">{built.name}</a>', file=index)


class Quiet(SimpleHTTPRequestHandler):
    def send_header(self, keyword, value):
        """Lets no client keep a listing, as a release may follow within the second."""
        if keyword == "Last-Modified":
            keyword, value = "Cache-Control", "no-store"
        super().send_header(keyword, value)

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
