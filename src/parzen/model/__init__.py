"""What every model shares: the experts' interface, the stack, coordinates and grouping."""
