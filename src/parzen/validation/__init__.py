"""Who leaves with whom when rows are held out, and the one dealer of folds."""
