"""The raw records, and finding those that answer a study."""
