"""The rules that say what a run, a resume or an undo may do. There is no I/O here: start at `rules.py`."""
