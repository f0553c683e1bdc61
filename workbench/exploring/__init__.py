"""What the explorer does and keeps, without its widgets."""
