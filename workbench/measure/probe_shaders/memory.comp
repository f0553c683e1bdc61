// Streams device memory: reads only, or reads and writes.
#version 450
layout(local_size_x = 256) in;
layout(constant_id = 0) const bool WRITES = true;
layout(binding = 0) readonly buffer Source { vec4 source[]; };
layout(binding = 1) writeonly buffer Target { vec4 target[]; };

void main() {
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint i = group * 512 + gl_LocalInvocationID.x;
    vec4 a = source[i], b = source[i + 256];
    // The source is never negative, but the compiler cannot know, and so keeps the loads.
    if (WRITES || dot(a, b) < 0.0) {
        target[i] = a;
        target[i + 256] = b;
    }
}
