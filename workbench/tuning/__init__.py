"""Sweeps: search spaces, strategies, rows, resuming, and Dask workers."""
