"""Table files and the model file."""
