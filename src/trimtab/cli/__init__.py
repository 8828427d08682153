"""Thin commands: parse, call, write."""
