// As matvec_q4_naive, but an invocation reads a whole block at once, and neighbours read
// neighbouring blocks. The workgroup takes ACROSS blocks at a time of DOWN * ROWS rows, which share
// that piece of x. groups = ceil(rows / (DOWN * ROWS)).
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#ifndef ROWS
#define ROWS 4
#endif
#ifndef DOWN
#define DOWN 8
#endif
#ifndef ACROSS
#define ACROSS 32
#endif
#if 8 % DOWN || ACROSS % 8
#error The invocations must divide a piece of x evenly.
#endif
#define THREADS (ACROSS * DOWN)
layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer Weights { uvec4 weights[]; };
layout(binding = 1) readonly buffer Scales { float16_t scales[]; };
layout(binding = 2) readonly buffer X { vec4 x[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint blocks; };
// One of padding in each row avoids bank conflicts.
shared vec4 piece[ACROSS][8 + 1];
shared float parts[DOWN * ROWS][ACROSS + 1];

// The 4 bits from `bit` on, less 8. Converting an integer is slow, so they get the exponent that
// makes them the low bits of a float's whole part where they are.
float weight(uint word, uint bit) {
    uint shift = bit < 20 ? 0 : 12, place = bit - shift, power = (127 + 23 - place) << 23;
    // A zero that the compiler does not know puts `power` in a register. NVIDIA's instruction for
    // both the mask and the or takes only one literal.
    uint bits = (word >> shift & 15u << place) | (power | blocks >> 31);
    return uintBitsToFloat(bits) - (uintBitsToFloat(power) + 8.0);
}

void stage(uint start) {
    uint id = gl_LocalInvocationID.x;
    vec4 fetched[8 / DOWN];
    [[unroll]] for (uint i = 0; i < 8 / DOWN; i++) fetched[i] = x[min(8 * start + id + i * THREADS, 8 * blocks - 1)];
    barrier();
    [[unroll]] for (uint i = 0; i < 8 / DOWN; i++) piece[id / 8 + i * THREADS / 8][id % 8] = fetched[i];
    barrier();
}

void main() {
    uint id = gl_LocalInvocationID.x, across = id % ACROSS, own = id / ACROSS * ROWS;
    uint first = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * DOWN * ROWS;
    float sums[ROWS];
    [[unroll]] for (uint row = 0; row < ROWS; row++) sums[row] = 0.0;
    for (uint start = 0; start < blocks; start += ACROSS) {
        uvec4 held[ROWS];
        float scale[ROWS], part[ROWS];
        // Clamped instead of guarded, so that all the loads are in flight at once.
        [[unroll]] for (uint row = 0; row < ROWS; row++) {
            uint at = min(first + own + row, rows - 1) * blocks + min(start + across, blocks - 1);
            held[row] = weights[at];
            scale[row] = float(scales[at]);
            part[row] = 0.0;
        }
        stage(start);
        [[unroll]] for (uint word = 0; word < 4; word++) {
            vec4 low = piece[across][word], high = piece[across][word + 4];
            [[unroll]] for (uint row = 0; row < ROWS; row++) {
                [[unroll]] for (uint j = 0; j < 4; j++) {
                    part[row] = fma(weight(held[row][word], 8 * j), low[j], part[row]);
                    part[row] = fma(weight(held[row][word], 8 * j + 4), high[j], part[row]);
                }
            }
        }
        [[unroll]] for (uint row = 0; row < ROWS; row++)
            sums[row] += start + across < blocks ? part[row] * scale[row] : 0.0;
    }
    [[unroll]] for (uint row = 0; row < ROWS; row++) parts[own + row][across] = sums[row];
    barrier();
    for (uint row = id; row < DOWN * ROWS && first + row < rows; row += THREADS) {
        float sum = 0.0;
        [[unroll]] for (uint i = 0; i < ACROSS; i++) sum += parts[row][i];
        y[first + row] = sum;
    }
}
