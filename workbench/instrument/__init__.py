"""Rewriting SPIR-V so that a shader tells what it does as it runs."""
