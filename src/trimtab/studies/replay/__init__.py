"""Try balancers on a trace, and say which to use. Repeat --strategy, --period or --max-moves to try more."""
