"""NVIDIA's counters, through the PM sampling of its library CUPTI."""
