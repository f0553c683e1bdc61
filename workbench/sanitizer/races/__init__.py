"""Finding races in the log of a sanitized shader."""
