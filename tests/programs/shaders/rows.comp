#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
shared float parts[gl_WorkGroupSize.x];

void main() {
    uint row = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;
    parts[lane] = 0;
    for (uint i = lane; i < 64; i += gl_WorkGroupSize.x) parts[lane] += x[64 * row + i];
    barrier();
    if (lane != 0) return;
    float sum = 0;
    for (uint i = 0; i < gl_WorkGroupSize.x; i++) sum += parts[i];
    y[row + gl_GlobalInvocationID.y] = sum;
}
