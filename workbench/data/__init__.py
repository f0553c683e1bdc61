"""Users' values: arrays, narrow floats, configurations and arithmetic in strings."""
