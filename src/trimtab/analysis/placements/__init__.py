"""Placing objects on PEs with their loads known in advance, and scoring a placement."""
