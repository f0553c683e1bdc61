"""Interactive views of a library, a capture and a sweep. Each can open an explorer."""
