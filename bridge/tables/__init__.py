"""Rows into SQL tables."""
