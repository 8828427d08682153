"""What is to be measured: the options, the user's programs, and the plan of runs."""
