"""Finding a shader's accesses to memory, and checking their bounds."""
