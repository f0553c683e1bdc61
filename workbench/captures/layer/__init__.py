"""The Vulkan layer that records a program: its C++ source, and how it is built."""
