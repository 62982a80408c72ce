"""Bandwidth selectors: training rows in, a `Selection` of views out."""
