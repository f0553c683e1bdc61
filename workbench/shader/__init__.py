"""A compiled shader as plain data: specializing it, saving it and describing it."""
