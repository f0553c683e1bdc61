#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x_id = 0) in;
layout(buffer_reference) buffer Floats { float values[]; };
layout(binding = 0) uniform Block { uint64_t x; };
layout(push_constant) uniform P { uint low, high; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    Floats(uvec2(low, high)).values[i] += Floats(x).values[i];
}
