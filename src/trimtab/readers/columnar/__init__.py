"""Long traces in Arrow files, from which any stretch of time can be read."""
