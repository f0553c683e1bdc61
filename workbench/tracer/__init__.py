"""Counting what each line of a workload does, and timing its marked regions."""
