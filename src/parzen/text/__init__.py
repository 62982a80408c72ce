"""Turns a cell of text into a few numbers: hashed words and runs of characters, and a ridge regression on them."""
