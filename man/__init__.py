"""The man page, shipped as package data."""
