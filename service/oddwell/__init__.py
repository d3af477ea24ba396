"""Phenotypic plate screening with a reject option."""
