"""A module a page, and the parts that they are made of."""
