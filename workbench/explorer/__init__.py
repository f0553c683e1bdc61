"""The explorer, which tries each edit of a shader, and the browsers that lead into it."""
