"""Laying users' values out as a shader declares them, and reading them back."""
