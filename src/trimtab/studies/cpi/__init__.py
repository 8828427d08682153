"""Compare the two CPIs across frequencies, and say which to trust."""
