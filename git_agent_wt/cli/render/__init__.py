"""Results, worded for people."""
