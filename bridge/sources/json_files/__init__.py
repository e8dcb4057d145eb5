"""JSON Lines, and JSON in other layouts."""
