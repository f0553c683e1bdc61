// One chain of dependent operations. Its time follows the clock, and with no rounds is the floor.
#version 450
layout(local_size_x = 1) in;
layout(push_constant) uniform Work { uint rounds; };
layout(binding = 0) writeonly buffer Result { uint result; };

void main() {
    uint x = 1;
    for (uint i = 0; i < rounds; i++) x = x * x + i;
    if (rounds > 0) result = x;
}
