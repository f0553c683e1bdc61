"""Finding and installing the native parts."""
