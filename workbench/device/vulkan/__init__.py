"""Everything that holds a Vulkan handle. It runs in a worker process."""
