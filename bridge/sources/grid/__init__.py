"""What CSV files and spreadsheets share: from records, as people lay them out, to rows."""
