#version 450
layout(binding = 1) writeonly buffer Counts { uvec4 counts[]; };

void main() {
    if (gl_GlobalInvocationID.x == 0) counts[1] = uvec4(3, 1, 1, 0);
}
