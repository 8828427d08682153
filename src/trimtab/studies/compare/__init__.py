"""Say whether a change made a program faster, or how it scales."""
