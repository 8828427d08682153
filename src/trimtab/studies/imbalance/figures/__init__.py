"""A module for each kind of figure. Its name is the kind's, and its docstring the caption."""
