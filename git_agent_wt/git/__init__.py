"""Calls to real git, and git's own nouns: refs, config, commits, trees and the index."""

import sys

if "git_agent_wt.lifecycle" in sys.modules:  # a process of release 1.1, after an upgrade
    __import__("git_agent_wt.lifecycle.describer")
