"""CSV and its relatives: from text to records."""
