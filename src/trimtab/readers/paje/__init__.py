"""Paje traces, and pj_dump's output."""
