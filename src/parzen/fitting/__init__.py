"""Rows in, a stack out: one recipe each for classes, targets and densities."""
