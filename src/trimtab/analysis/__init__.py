"""What several studies share. It reads no file, and knows no study."""
