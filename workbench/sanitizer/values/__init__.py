"""Finding undefined values, and NaN or infinity, and following them to their use."""
