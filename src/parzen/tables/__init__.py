"""From a user's table to weighted, distinct rows of numbers."""
