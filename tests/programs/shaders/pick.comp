#version 450
layout(local_size_x_id = 0) in;
struct Item { vec3 place; uint number; float weight; };
layout(binding = 0) uniform Choice { uint chosen; };
layout(binding = 1) readonly buffer Source { float values[]; } sources[3];
layout(binding = 2) writeonly buffer Result { uint count; Item items[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    float value = sources[chosen].values[i];
    items[i] = Item(vec3(value), i, value / 2);
    if (i == 0) count = 256;
}
