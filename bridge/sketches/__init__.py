"""Knows a source by its rows: a hash of each, and a small sample of those hashes that the ledger keeps.

The hashes are stored, so what goes into one must never change.
"""
