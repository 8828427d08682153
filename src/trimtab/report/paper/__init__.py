"""The figures and tables that a config declares."""
