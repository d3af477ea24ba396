"""What the dashboard reads, paged and added up in SQL."""
