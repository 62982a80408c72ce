"""The fitted Parzen-window model, and what can be asked of it."""
