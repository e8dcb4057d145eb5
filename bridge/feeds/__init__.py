"""Feeds: settings that are written once, and finding the files that are new."""
