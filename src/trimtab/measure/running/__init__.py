"""Taking the measurements on this host."""
