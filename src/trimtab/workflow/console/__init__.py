"""What `trimtab run` shows."""
