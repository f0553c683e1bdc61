// Reads shared memory 16 bytes at a time, without bank conflicts: 8 loads in each round.
#version 450
layout(local_size_x = 128) in;
layout(binding = 0) writeonly buffer Target { vec4 target[]; };
layout(push_constant) uniform Work { uint rounds; };
shared vec4 tile[1024];

void main() {
    uint lane = gl_LocalInvocationID.x;
    for (uint k = 0; k < 8; k++) tile[lane + 128 * k] = vec4(1.0, 1.0, 1.0, float(lane & 1u));
    barrier();
    vec4 even = vec4(0.0), odd = vec4(0.0);
    for (uint round = 0; round < rounds; round++) {
        uint at = (lane + round) & 127u;
        even += tile[at] + tile[at + 256] + tile[at + 512] + tile[at + 768];
        odd += tile[at + 128] + tile[at + 384] + tile[at + 640] + tile[at + 896];
    }
    target[gl_GlobalInvocationID.x] = even + odd;
}
