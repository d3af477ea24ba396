"""Grouped splits and open-set metrics."""
