"""The kinds of figure: for each, the rows that it shows and how they are drawn."""
