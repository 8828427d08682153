"""Campaigns on this host, and the store that keeps their raw records."""
