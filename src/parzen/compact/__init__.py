"""A classifier or regressor that holds no training row."""
