"""Running a program under the layer, and turning what the layer wrote into a capture."""
