"""With what proof rows commit: a done mark in the ledger, or a receipt beside the rows."""
