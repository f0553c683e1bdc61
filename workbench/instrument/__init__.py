"""SPIR-V passes that make a shader tell what it does as it runs."""
