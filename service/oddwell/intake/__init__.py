"""Getting images into the ledger: submitting, watching a folder, and plate maps."""
