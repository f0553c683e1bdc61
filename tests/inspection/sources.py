"""Declarations that the tests of several vendors use."""

IMAGES = """
layout(binding = 0) uniform sampler2D sampled;
layout(binding = 1, rgba32f) uniform readonly image2D stored;
layout(binding = 2) buffer Y { vec4 y[]; };
"""
