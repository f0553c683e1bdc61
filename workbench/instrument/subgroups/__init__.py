"""Emulating subgroups of a size that the device lacks."""
