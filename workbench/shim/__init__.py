"""The C entry point."""
