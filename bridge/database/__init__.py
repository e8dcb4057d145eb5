"""Connections, and the few things that each database spells differently."""
