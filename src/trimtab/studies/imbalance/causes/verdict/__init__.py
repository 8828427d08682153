"""Which rank and work is the cause, why, and how sure that is."""
