"""The passes that find undefined values, and NaN or infinity, and follow them to their use."""
