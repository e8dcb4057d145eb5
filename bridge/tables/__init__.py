"""Columns: matching, typing, converting and drift. Nothing here knows a mode or a commit."""
