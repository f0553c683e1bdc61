#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { uint count; float found[]; };
layout(push_constant) uniform P { float a; uint n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i % 3 == 0) found[atomicAdd(count, 1)] = x[i];
}
