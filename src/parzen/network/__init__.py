"""The radial basis network: its units, its fit and its answers."""
