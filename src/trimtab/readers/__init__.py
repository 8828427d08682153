"""A folder for each outside format. A module that declares a `READER` is a format of trace."""
