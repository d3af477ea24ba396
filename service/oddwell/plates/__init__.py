"""Well addresses, plate maps, label tables and instrument folders."""
