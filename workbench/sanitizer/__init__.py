"""Finding overruns, races, divergent barriers and bad values in a workload."""
