"""Finding the shaders in a folder, and the variants in a build's commands."""
