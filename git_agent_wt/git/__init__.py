"""Calls to real git, and git's own nouns: refs, config, commits, trees and the index."""
