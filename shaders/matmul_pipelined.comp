// As matmul_blocked, but each step's factors are read from shared memory one step before they are
// multiplied, across the barrier too. The lanes of a subgroup form a block of 8 by 4, so that they
// read fewer different values. groups = (ceil(n / BN), ceil(m / BM)).
#version 450
#extension GL_EXT_control_flow_attributes : require
#ifndef BM
#define BM 128
#endif
#ifndef BN
#define BN 128
#endif
#ifndef BK
#define BK 8
#endif
#ifndef TM
#define TM 8
#endif
#ifndef TN
#define TN 16
#endif
#define ACROSS (BN / TN)
#define DOWN (BM / TM)
#define THREADS (ACROSS * DOWN)
#if TM % 4 || TN % 4 || BK % 4 || BM % TM || BN % TN || ACROSS % 8 || DOWN % 4 || THREADS % BK || THREADS % (BN / 4) || (BM * BK / 4) % THREADS || (BN * BK / 4) % THREADS
#error The invocations must divide both tiles evenly, in vectors of four and in blocks of 8 by 4.
#endif
#if BK * TM * TN <= 1024
#define UNROLL_STEPS unroll
#else
#define UNROLL_STEPS dont_unroll  // The compiler would run out of memory.
#endif
layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 0) readonly buffer A4 { vec4 a4[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 1) readonly buffer B4 { vec4 b4[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(binding = 2) writeonly buffer C4 { vec4 c4[]; };
layout(push_constant) uniform Sizes { uint m; uint n; uint k; };

#define EACH(index, count) [[unroll]] for (uint index = 0; index < (count); index++)
const uint LOADS_A = BM * BK / 4 / THREADS, LOADS_B = BN * BK / 4 / THREADS;
shared vec4 tile_a[2][BK][BM / 4 + 1];
shared vec4 tile_b[2][BK][BN / 4];
vec4 next_a[LOADS_A], next_b[LOADS_B], left[2][TM / 4], right[2][TN / 4];
float sums[TM][TN];
uvec2 corner, lane;

// `aligned` promises rows that are 16-byte aligned, and a k of whole tiles. Past an edge this
// repeats the last row or columns, whose results are never written.
void fetch(uint start, bool aligned) {
    uint id = gl_LocalInvocationID.x;
    EACH(i, LOADS_A) {
        uint row = min(corner.y + id / (BK / 4) + i * THREADS / (BK / 4), m - 1), column = start + id % (BK / 4) * 4;
        if (aligned) next_a[i] = a4[row * (k / 4) + id % (BK / 4) + start / 4];
        else EACH(j, 4) next_a[i][j] = column + j < k ? a[row * k + column + j] : 0.0;
    }
    EACH(i, LOADS_B) {
        uint down = id / (BN / 4) + i * THREADS / (BN / 4), column = corner.x + id % (BN / 4) * 4;
        if (aligned) next_b[i] = b4[down * (n / 4) + min(column, n - 4) / 4 + start * (n / 4)];
        else EACH(j, 4) next_b[i][j] = start + down < k ? b[(start + down) * n + min(column + j, n - 1)] : 0.0;
    }
}

void stage(uint side) {
    uint id = gl_LocalInvocationID.x, row = id / (BK / 4);
    EACH(i, LOADS_A) EACH(j, 4) tile_a[side][id % (BK / 4) * 4 + j][row / 4 + i * THREADS / BK][row % 4] = next_a[i][j];
    EACH(i, LOADS_B) tile_b[side][id / (BN / 4) + i * THREADS / (BN / 4)][id % (BN / 4)] = next_b[i];
}

void read(uint side, uint step, uint held) {
    EACH(i, TM / 4) left[held][i] = tile_a[side][step][lane.y + i * DOWN];
    EACH(j, TN / 4) right[held][j] = tile_b[side][step][lane.x + j * ACROSS];
}

// To and fro within four rows, so that each multiply-add shares a factor with the one before.
void accumulate(uint held) {
    EACH(e, TM * TN) {
        uint i = e / (4 * TN) * 4 + (e / 4 % 2 == 0 ? e % 4 : 3 - e % 4), j = e % (4 * TN) / 4;
        sums[i][j] = fma(left[held][i / 4][i % 4], right[held][j / 4][j % 4], sums[i][j]);
    }
}

// It begins with the last step of the tile before, and leaves its own last step in registers.
#define MULTIPLY(hint, aligned) \
    [[dont_unroll]] for (uint start = BK; start < k + BK; start += BK) { \
        fetch(!aligned || start < k ? start : 0, aligned); \
        barrier(); \
        [[hint]] for (uint step = 0; step < BK; step += 2) { \
            read(side, step, 0); \
            accumulate(1); \
            read(side, step + 1, 1); \
            accumulate(0); \
        } \
        side ^= 1; \
        stage(side); \
    }

void main() {
    uint id = gl_LocalInvocationID.x, block = id / 32;
    corner = gl_WorkGroupID.xy * uvec2(BN, BM);
    lane = uvec2(block % (ACROSS / 8) * 8 + id % 16 / 2, block / (ACROSS / 8) * 4 + id % 32 / 16 * 2 + id % 2);
    EACH(i, TM) EACH(j, TN) sums[i][j] = 0.0;
    EACH(i, TM / 4) left[1][i] = vec4(0.0);
    EACH(j, TN / 4) right[1][j] = vec4(0.0);
    fetch(0, false);
    stage(0);
    uint side = 0;
    // Two copies of the loop, so that the common one has no bounds checks.
    if (n % 4 == 0 && k % BK == 0) MULTIPLY(UNROLL_STEPS, true)
    else MULTIPLY(dont_unroll, false)
    accumulate(1);
    EACH(i, TM) EACH(j, TN / 4) {
        uint row = corner.y + (lane.y + i / 4 * DOWN) * 4 + i % 4, column = corner.x + (lane.x + j * ACROSS) * 4;
        vec4 four = vec4(sums[i][4 * j], sums[i][4 * j + 1], sums[i][4 * j + 2], sums[i][4 * j + 3]);
        if (row >= m || column >= n) continue;
        if (n % 4 == 0) c4[(row * n + column) / 4] = four;
        else EACH(e, 4) if (column + e < n) c[row * n + column + e] = four[e];
    }
}
