"""Compiling HLSL to what the language means, or refusing it."""
