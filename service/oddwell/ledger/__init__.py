"""The SQL record of everything Oddwell knows."""
