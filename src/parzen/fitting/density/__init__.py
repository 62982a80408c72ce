"""The steps of the learned density's recipe."""
