#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) coherent volatile buffer X { float x[]; };
layout(binding = 1) coherent volatile buffer Y { float y[]; };

// y begins 64 floats into x.
void main() {
    uint i = gl_GlobalInvocationID.x;
    y[i] = -float(i);
    memoryBarrierBuffer();
    y[i] = 3 * x[i + 64];
}
