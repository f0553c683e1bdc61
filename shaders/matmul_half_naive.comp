// c = a @ b on half-precision matrices, summed in single precision. size = (n, m).
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 16, local_size_x_id = 0, local_size_y = 16, local_size_y_id = 1) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) writeonly buffer C { float16_t c[]; };
layout(push_constant) uniform Sizes { uint m; uint n; uint k; };

void main() {
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (row >= m || column >= n) return;
    float sum = 0.0;
    for (uint i = 0; i < k; i++) sum += float(a[row * k + i]) * float(b[i * n + column]);
    c[row * n + column] = float16_t(sum);
}
