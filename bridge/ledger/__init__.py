"""The truth about every import, in SQL."""
