"""A package, so that its shared processes end with its last test."""
