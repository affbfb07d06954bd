"""A person at a terminal of their own, who attaches to an agent's screen."""

import time
import uuid

from tests.scratch import eventually


class Visitor:
    """The terminal is another tmux. Leaving the block closes it, without a goodbye."""

    def __init__(self, repo, name):
        self.repo = repo
        self.socket = uuid.uuid4().hex[:8]
        line = f"git agentwt ask --name {name} -i; sleep 600"
        self.tmux("new-session", "-d", "-x120", "-y40", "-c", str(repo.path), line)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        print(self.screen())
        self.tmux("kill-server")

    def tmux(self, *words):
        line = ("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words)
        return self.repo.run(*line, cwd=self.repo.home).out

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    def sees(self, text):
        eventually(lambda: text in self.screen())

    def presses(self, *keys):
        self.tmux("send-keys", *keys)

    def types(self, text):
        """Clients take an Enter that comes with the text for part of a paste."""
        self.presses("-l", "--", text)
        self.sees(text)
        time.sleep(0.5)
        self.presses("Enter")
