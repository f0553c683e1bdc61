// The inclusive prefix sum of x, in two dispatches. Each workgroup owns `chunk` elements.
// Phase 0 writes each chunk's total. Phase 1 scans each chunk, from the totals before it.
// No workgroup waits for another: Vulkan does not promise that the other makes progress.
#version 450
layout(local_size_x = 256, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
layout(binding = 2) buffer Totals { uint totals[]; };
layout(push_constant) uniform Sizes { uint n; uint chunk; uint phase; };
shared uint line[gl_WorkGroupSize.x];

// The workgroup's inclusive scan by doubling, at two barriers a step.
uint scan(uint value, out uint total) {
    uint lane = gl_LocalInvocationID.x;
    for (uint reach = 1;; reach *= 2) {
        barrier();
        line[lane] = value;
        barrier();
        if (reach >= gl_WorkGroupSize.x) break;
        if (lane >= reach) value += line[lane - reach];
    }
    total = line[gl_WorkGroupSize.x - 1];
    return value;
}

void main() {
    const uint width = gl_WorkGroupSize.x;
    uint lane = gl_LocalInvocationID.x, group = gl_WorkGroupID.x;
    uint first = group * chunk, end = min(first + chunk, n), sum = 0, carry, total;
    if (phase == 0) for (uint i = first + lane; i < end; i += width) sum += x[i];
    else for (uint i = lane; i < group; i += width) sum += totals[i];
    scan(sum, carry);
    if (phase == 0) {
        if (lane == 0) totals[group] = carry;
        return;
    }
    for (uint start = first; start < end; start += width, carry += total) {
        uint i = start + lane, scanned = scan(i < end ? x[i] : 0, total);
        if (i < end) y[i] = carry + scanned;
    }
}
