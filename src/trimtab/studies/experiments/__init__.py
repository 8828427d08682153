"""Build a program, run it over a scan, and say which variant is best."""

HAS_COMMAND = False
