"""How much work is taken at a time, so that memory follows the rows plus the queries and never their product."""

VALUES_AT_ONCE = 2_000_000
"""Enough that Python's overhead is small, in about 16 MB."""

VALUES_IN_CACHE = 300_000
"""For work that passes over the same values many times."""
