"""One file to a revision, numbered in order. A released one is never edited."""
