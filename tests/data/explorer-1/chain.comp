#version 450

#ifndef ROUNDS
#define ROUNDS 200
#endif
layout(local_size_x_id = 0) in;
layout(binding = 0) writeonly buffer Out { float result[]; };
layout(push_constant) uniform P { float half_; };
#include "one.h"
void main() {
    float x = float(gl_GlobalInvocationID.x & 7u);
    for (int i = 0; i < ROUNDS; i++) x = x * half_ + ONE;
    result[gl_GlobalInvocationID.x] = x;
}
