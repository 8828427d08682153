"""What readers produce and studies take. docs/tables.md defines the columns."""
