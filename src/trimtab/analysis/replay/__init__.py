"""Taking balancers through a trace with only the past to go on, and choosing among them."""
