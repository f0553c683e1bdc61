// y = a * x + y with 16-byte loads, which keep four times as much in flight per invocation.
// Each buffer is declared twice: as vec4 for the bulk, and as float for up to three left over.
#version 450
layout(local_size_x = 256, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 0) readonly buffer X4 { vec4 x4[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(binding = 1) buffer Y4 { vec4 y4[]; };
layout(push_constant) uniform Scalars { float a; uint n; };

void main() {
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint i = group * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    if (i < n / 4) {
        y4[i] = a * x4[i] + y4[i];
    } else if (i == n / 4) {
        for (uint k = 4 * i; k < n; k++) y[k] = a * x[k] + y[k];
    }
}
