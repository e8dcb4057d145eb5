"""One cell at a time or a column at once: from what a source holds to text that a database reads."""
