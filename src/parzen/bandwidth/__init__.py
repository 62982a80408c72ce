"""Bandwidth selectors: training rows in, widths out."""
