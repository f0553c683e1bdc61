// As reduce_tree, with LOADS independent 16-byte loads in flight per invocation, and subgroup
// arithmetic in place of the tree. The local size is a multiple of the subgroup size.
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#ifndef LOADS
#define LOADS 4
#endif
layout(local_size_x = 256, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 0) readonly buffer X4 { vec4 x4[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
layout(push_constant) uniform Sizes { uint n; };
#include "workgroup.glsl"

void main() {
    const uint width = gl_WorkGroupSize.x;
    uint vectors = n / 4, i = gl_WorkGroupID.x * width * LOADS + gl_LocalInvocationID.x;
    vec4 sum = vec4(0.0);
    for (; i + (LOADS - 1) * width < vectors; i += gl_NumWorkGroups.x * width * LOADS) {
        [[unroll]] for (uint k = 0; k < LOADS; k++) sum += x4[i + k * width];
    }
    for (; i < vectors; i += width) sum += x4[i];
    if (gl_GlobalInvocationID.x < n % 4) sum.x += x[4 * vectors + gl_GlobalInvocationID.x];
    float total = workgroup_sum(sum.x + sum.y + sum.z + sum.w);
    if (gl_LocalInvocationID.x == 0) sums[gl_WorkGroupID.x] = total;
}
