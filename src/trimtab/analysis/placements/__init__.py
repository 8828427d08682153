"""Placing objects on PEs and scoring the placement, with loads known in advance or from the past."""
