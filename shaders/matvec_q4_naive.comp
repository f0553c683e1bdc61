// y = W @ x, where W has 4 bits for each weight. size = rows.
// A row is `blocks` blocks of 32 weights, each with 16 bytes and a scale. Byte j holds weight j in
// its low half and weight j + 16 in its high half. A weight is (its 4 bits - 8) * the scale.
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 64, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Weights { uint weights[]; };
layout(binding = 1) readonly buffer Scales { float16_t scales[]; };
layout(binding = 2) readonly buffer X { float x[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint blocks; };

void main() {
    uint row = gl_GlobalInvocationID.x;
    if (row >= rows) return;
    float sum = 0.0;
    for (uint block = 0; block < blocks; block++) {
        uint at = row * blocks + block;
        float part = 0.0;
        for (uint j = 0; j < 16; j++) {
            uint pair = weights[4 * at + j / 4] >> j % 4 * 8;
            part += (float(pair & 15u) - 8.0) * x[32 * block + j];
            part += (float(pair >> 4 & 15u) - 8.0) * x[32 * block + j + 16];
        }
        sum += part * float(scales[at]);
    }
    y[row] = sum;
}
