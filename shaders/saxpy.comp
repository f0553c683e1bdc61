// y = a * x + y, the plain way: each invocation takes VEC neighbouring elements, one by one.
#version 450
#ifndef VEC
#define VEC 1
#endif
layout(local_size_x = 256, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Scalars { float a; uint n; };

void main() {
    // Devices may allow only 65,535 workgroups along an axis, so a long line of them is folded.
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint first = (group * gl_WorkGroupSize.x + gl_LocalInvocationID.x) * VEC;
    for (uint k = 0; k < VEC; k++) {
        if (first + k < n) y[first + k] = a * x[first + k] + y[first + k];
    }
}
