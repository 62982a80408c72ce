"""What can be asked of a stack besides its answers. It sees the experts through their interface only."""
