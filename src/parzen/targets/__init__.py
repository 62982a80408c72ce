"""What concerns a number to be predicted: its scale, its extremes and its quantiles."""
