"""Classifiers that may decline: arrays in, decisions out."""
