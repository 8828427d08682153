"""What the jobs do: a function for each step, which takes the request and the ledger."""
