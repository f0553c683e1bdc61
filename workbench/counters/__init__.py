"""Hardware counters: what a GPU's own units counted while a workload ran."""
