#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint ROUNDS = 1;
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform P { float a; uint n; };

// After 30 rounds, more change nothing.
void main() {
    uint i = gl_GlobalInvocationID.x;
    float value = float(i & 7u);
    for (uint round = 0; round < ROUNDS; round++) value = value * a + 1;
    if (i < n) y[i] = value;
}
