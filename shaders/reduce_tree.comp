// One pass of a sum: each workgroup adds up its share of x in a shared-memory tree, and writes
// sums[workgroup]. A second pass with one workgroup adds those. The local size is a power of two.
#version 450
layout(local_size_x = 256, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
layout(push_constant) uniform Sizes { uint n; };
shared float partial[gl_WorkGroupSize.x];

void main() {
    uint lane = gl_LocalInvocationID.x, stride = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    float sum = 0.0;
    for (uint i = gl_GlobalInvocationID.x; i < n; i += stride) sum += x[i];
    partial[lane] = sum;
    for (uint width = gl_WorkGroupSize.x / 2; width > 0; width /= 2) {
        barrier();
        if (lane < width) partial[lane] += partial[lane + width];
    }
    if (lane == 0) sums[gl_WorkGroupID.x] = partial[0];
}
