"""Recording the dispatches of a program, and replaying them."""
