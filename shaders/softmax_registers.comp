// As softmax_naive, with one workgroup for each row. Each invocation holds HELD vectors of the row
// in registers, so that it is read once. What does not fit, or is not aligned, is read again.
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#ifndef HELD
#define HELD 4
#endif
layout(local_size_x = 256, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 0) readonly buffer X4 { vec4 x4[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(binding = 1) writeonly buffer Y4 { vec4 y4[]; };
layout(push_constant) uniform Sizes { uint rows; uint columns; };
#include "workgroup.glsl"

void main() {
    const uint width = gl_WorkGroupSize.x;
    uint row = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (row >= rows) return;
    uint lane = gl_LocalInvocationID.x, first = row * columns, end = first + columns;
    uint vectors = columns % 4 == 0 ? min(columns / 4, HELD * width) : 0;
    uint rest = first + 4 * vectors + lane;

    vec4 held[HELD], highs = vec4(LOWEST), sums = vec4(0.0);
    [[unroll]] for (uint k = 0; k < HELD; k++)
        held[k] = lane + k * width < vectors ? x4[first / 4 + lane + k * width] : vec4(LOWEST);
    [[unroll]] for (uint k = 0; k < HELD; k++) highs = max(highs, held[k]);
    for (uint i = rest; i < end; i += width) highs.x = max(highs.x, x[i]);
    float highest = workgroup_max(max(max(highs.x, highs.y), max(highs.z, highs.w)));

    [[unroll]] for (uint k = 0; k < HELD; k++) {
        held[k] = exp(held[k] - highest);
        if (lane + k * width < vectors) sums += held[k];
    }
    for (uint i = rest; i < end; i += width) sums.x += exp(x[i] - highest);
    float scale = 1.0 / workgroup_sum(sums.x + sums.y + sums.z + sums.w);

    [[unroll]] for (uint k = 0; k < HELD; k++)
        if (lane + k * width < vectors) y4[first / 4 + lane + k * width] = held[k] * scale;
    for (uint i = rest; i < end; i += width) y[i] = exp(x[i] - highest) * scale;
}
