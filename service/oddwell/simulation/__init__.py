"""Simulated plates for the demo and the tests. They are no evidence of accuracy."""
