"""What can be known of a Python file without running it."""
