"""A result's chapter, and the page of all chapters."""
