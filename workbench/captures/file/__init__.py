"""The capture file: its records, and reading and writing it."""
