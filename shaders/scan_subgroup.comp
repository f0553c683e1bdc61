// As scan_shared, with subgroup scans, and LOADS 16-byte loads per invocation between barriers.
// `chunk` is a multiple of four, and the local size a multiple of the subgroup size.
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#ifndef LOADS
#define LOADS 4
#endif
layout(local_size_x = 256, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 0) readonly buffer X4 { uvec4 x4[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
layout(binding = 1) writeonly buffer Y4 { uvec4 y4[]; };
layout(binding = 2) buffer Totals { uint totals[]; };
layout(push_constant) uniform Sizes { uint n; uint chunk; uint phase; };
shared uint per_subgroup[gl_WorkGroupSize.x];

// From each subgroup's sum: the sum of the subgroups before this one, and that of all.
uvec2 across_subgroups(uint sum) {
    barrier();
    if (subgroupElect()) per_subgroup[gl_SubgroupID] = sum;
    barrier();
    uvec2 sums = uvec2(0);
    for (uint i = gl_SubgroupInvocationID; i < gl_NumSubgroups; i += gl_SubgroupSize)
        sums += uvec2(i < gl_SubgroupID, 1) * per_subgroup[i];
    return subgroupAdd(sums);
}

void main() {
    const uint width = gl_WorkGroupSize.x;
    uint lane = gl_LocalInvocationID.x, group = gl_WorkGroupID.x;
    uint first = group * chunk / 4, end = min(first + chunk / 4, n / 4);
    uvec4 sum = uvec4(0);
    if (phase == 0) {
        uint i = first + lane;
        for (; i + (LOADS - 1) * width < end; i += LOADS * width)
            [[unroll]] for (uint k = 0; k < LOADS; k++) sum += x4[i + k * width];
        for (; i < end; i += width) sum += x4[i];
    } else {
        for (uint i = lane; i < group; i += width) sum.x += totals[i];
    }
    uint carry = across_subgroups(subgroupAdd(sum.x + sum.y + sum.z + sum.w)).y;
    if (phase == 0) {
        if (lane == 0) totals[group] = carry;
        return;
    }
    // Each subgroup takes LOADS runs that follow one another, and scans them with no barrier.
    for (uint start = first; start < end; start += LOADS * width) {
        uint at = start + gl_SubgroupID * gl_SubgroupSize * LOADS + gl_SubgroupInvocationID, run = 0;
        uvec4 held[LOADS];
        [[unroll]] for (uint k = 0; k < LOADS; k++)
            held[k] = at + k * gl_SubgroupSize < end ? x4[at + k * gl_SubgroupSize] : uvec4(0);
        [[unroll]] for (uint k = 0; k < LOADS; k++) {
            uvec4 v = held[k];
            v.y += v.x;
            v.z += v.y;
            v.w += v.z;
            held[k] = v + run + subgroupExclusiveAdd(v.w);
            run += subgroupAdd(v.w);
        }
        uvec2 sums = across_subgroups(run);
        [[unroll]] for (uint k = 0; k < LOADS; k++)
            if (at + k * gl_SubgroupSize < end) y4[at + k * gl_SubgroupSize] = held[k] + carry + sums.x;
        carry += sums.y;
    }
    if (group == gl_NumWorkGroups.x - 1 && lane == 0)
        for (uint i = n / 4 * 4; i < n; i++) y[i] = carry += x[i];
}
