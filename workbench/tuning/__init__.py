"""Search spaces, strategies and the statistics of samples. Internal: import from `workbench`."""
