"""What runs: shaders with their data and launches, and putting those on a device."""
