"""Deciding whether the outputs of a workload are right."""
