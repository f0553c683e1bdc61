#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x_id = 0) in;
layout(buffer_reference) buffer Floats { float values[]; };
layout(buffer_reference) readonly buffer Table { Floats x, y; };
layout(push_constant) uniform P { Table table; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    table.y.values[i] += table.x.values[i];
}
