"""What drivers' compilers make of shaders. Internal: import from `workbench`."""
