"""Sanitizing at several subgroup sizes, and comparing the outputs."""
