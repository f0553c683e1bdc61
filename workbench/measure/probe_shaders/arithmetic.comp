// Independent chains of fused multiply-adds: 16 times 4 vectors of 4, so 512 FLOPs in each round.
#version 450
#extension GL_EXT_control_flow_attributes : require
#if HALF
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define VECTOR f16vec4
#else
#define VECTOR vec4
#endif
layout(local_size_x = 128) in;
layout(binding = 0) writeonly buffer Target { vec4 target[]; };
layout(push_constant) uniform Work { uint rounds; float scale; };

void main() {
    VECTOR factor = VECTOR(scale), start = VECTOR(vec4(0, 1, 2, 3) + float(gl_LocalInvocationID.x));
    VECTOR a = start, b = start + VECTOR(4), c = start + VECTOR(8), d = start + VECTOR(12);
    for (uint round = 0; round < rounds; round++) {
        [[unroll]] for (int k = 0; k < 16; k++) {
            a = fma(a, factor, factor);
            b = fma(b, factor, factor);
            c = fma(c, factor, factor);
            d = fma(d, factor, factor);
        }
    }
    target[gl_GlobalInvocationID.x] = vec4(a + b + c + d);
}
