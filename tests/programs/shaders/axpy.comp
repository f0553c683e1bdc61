#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint TIMES = 9;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform P { float a; uint n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) y[i] = a * y[i] + TIMES * x[i];
}
