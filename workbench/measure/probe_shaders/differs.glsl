// Sets the flag if two buffers differ in any bit.
#version 450
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer A { uint a[]; };
layout(binding = 1) readonly buffer B { uint b[]; };
layout(binding = 2) buffer Flag { uint flag; };

void main() {
    uint differing = 0;
    for (uint i = gl_GlobalInvocationID.x; i < a.length(); i += gl_NumWorkGroups.x * 128)
        differing |= a[i] ^ b[i];
    if (differing != 0) atomicOr(flag, 1u);
}
