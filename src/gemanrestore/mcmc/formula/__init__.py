"""Densities given as text: the parser, the table of operations, and `Formula`."""
