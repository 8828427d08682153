"""Charm++'s dumps of loads."""
