"""Replay a trace causally, and recommend a setting. Repeat --strategy, --period or --max-moves for a grid."""
