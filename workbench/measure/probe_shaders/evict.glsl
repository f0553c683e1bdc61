// Reads a large buffer, which leaves the caches with none of a workload's data and nothing to write.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Source { vec4 source[]; };
layout(binding = 1) writeonly buffer Result { float result; };

void main() {
    // The source is never negative, but the compiler cannot know, and so keeps the load.
    vec4 read = source[gl_GlobalInvocationID.x];
    if (read.x + read.y + read.z + read.w < 0.0) result = 1.0;
}
