"""CPI, clock, load-balancing and imbalance studies. docs/python-api.md lists the public names."""

__version__ = "3.0.0"
