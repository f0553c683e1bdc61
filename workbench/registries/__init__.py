"""Shaders, libraries and operators by name."""
