"""Who waits for whom among the ranks of a trace, and what a fix would gain. docs/causes.md defines the terms.

rows → calls → clocks and dependencies → replay; then waits, the critical path and gains read off the replay.
"""
