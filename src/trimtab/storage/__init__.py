"""Files on disk: opening them, result folders and their versions, checksums and locks."""
