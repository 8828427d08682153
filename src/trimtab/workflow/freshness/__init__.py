"""What each job rests on, and whether it must run again."""
