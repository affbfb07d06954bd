"""The hook scripts, shipped as package data."""
