"""A file for each kind of cost: what makes it a suspect, and the rewrite that removes it."""
