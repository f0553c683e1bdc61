"""Running instrumented shaders, and making sense of what they tell."""
