"""The scikit-learn classes: they validate, delegate and name the results."""
