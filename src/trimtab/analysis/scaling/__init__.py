"""How a program scales with its ranks, and what limits that."""
