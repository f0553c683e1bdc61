"""What drivers' compilers make of shaders: statistics, machine code and findings."""
