"""What readers produce and studies take. docs/formats.md defines the columns."""
