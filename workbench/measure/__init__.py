"""Checking and timing workloads, and comparing their times."""
