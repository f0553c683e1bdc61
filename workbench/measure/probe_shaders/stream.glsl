// Moves as many bytes as some shader must, in the best order, and does nothing else.
// It reads the first `read` items of a buffer, and writes those from `first_written` on.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer Data { uvec4 data[]; };
layout(push_constant) uniform Work { uint items; uint read; uint first_written; };

void main() {
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint i = group * 512 + gl_LocalInvocationID.x, j = i + 256;
    uvec4 a = uvec4(1), b = uvec4(1);
    if (i < read) a = data[i];
    if (j < read) b = data[j];
    // No word is 0, but the compiler cannot know, and so keeps the loads.
    bool is_needed = any(equal(a | b, uvec4(0)));
    if (i < items && (i >= first_written || is_needed)) data[i] = a | 1;
    if (j < items && j >= first_written) data[j] = b | 1;
}
