"""Rows in, a stack out: one file each for classes, targets and densities, read top to bottom."""
