// As matmul_tiled, but each invocation keeps TM by TN results in registers, so that one 16-byte
// read of shared memory feeds many multiply-adds. The next tiles are fetched during the arithmetic.
// A workgroup computes BM by BN results: groups = (ceil(n / BN), ceil(m / BM)).
#version 450
#extension GL_EXT_control_flow_attributes : require
#ifndef BM
#define BM 64
#endif
#ifndef BN
#define BN 256
#endif
#ifndef BK
#define BK 8
#endif
#ifndef TM
#define TM 16
#endif
#ifndef TN
#define TN 8
#endif
#define THREADS (BM / TM * (BN / TN))
#if TM % 4 || TN % 4 || BK % 4 || BM % TM || BN % TN || (BM * BK / 4) % THREADS || (BN * BK / 4) % THREADS
#error The invocations must divide both tiles evenly, in vectors of four.
#endif
layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 0) readonly buffer A4 { vec4 a4[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 1) readonly buffer B4 { vec4 b4[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(binding = 2) writeonly buffer C4 { vec4 c4[]; };
layout(push_constant) uniform Sizes { uint m; uint n; uint k; };

const uint LOADS_A = BM * BK / 4 / THREADS, LOADS_B = BN * BK / 4 / THREADS;
const uint ACROSS = BN / TN, DOWN = BM / TM;
// Two of each: one is read while the other is filled. a's is transposed, so that a column is
// contiguous, and padded, so that the transposing writes fall in different banks.
shared vec4 tile_a[2][BK][BM / 4 + 1];
shared vec4 tile_b[2][BK][BN / 4];
vec4 next_a[LOADS_A], next_b[LOADS_B], sums[TM][TN / 4];

// `inside` promises that the tiles lie within the matrices and that rows are 16-byte aligned.
void fetch(uvec2 corner, uint start, bool inside) {
    [[unroll]] for (uint i = 0; i < LOADS_A; i++) {
        uint at = gl_LocalInvocationID.x + i * THREADS;
        uint row = corner.y + at / (BK / 4), column = start + at % (BK / 4) * 4;
        if (inside) next_a[i] = a4[(row * k + column) / 4];
        else [[unroll]] for (uint j = 0; j < 4; j++)
            next_a[i][j] = row < m && column + j < k ? a[row * k + column + j] : 0.0;
    }
    [[unroll]] for (uint i = 0; i < LOADS_B; i++) {
        uint at = gl_LocalInvocationID.x + i * THREADS;
        uint row = start + at / (BN / 4), column = corner.x + at % (BN / 4) * 4;
        if (inside) next_b[i] = b4[(row * n + column) / 4];
        else [[unroll]] for (uint j = 0; j < 4; j++)
            next_b[i][j] = row < k && column + j < n ? b[row * n + column + j] : 0.0;
    }
}

void stage(uint side) {
    [[unroll]] for (uint i = 0; i < LOADS_A; i++) {
        uint at = gl_LocalInvocationID.x + i * THREADS, row = at / (BK / 4);
        [[unroll]] for (uint j = 0; j < 4; j++)
            tile_a[side][at % (BK / 4) * 4 + j][row / 4][row % 4] = next_a[i][j];
    }
    [[unroll]] for (uint i = 0; i < LOADS_B; i++) {
        uint at = gl_LocalInvocationID.x + i * THREADS;
        tile_b[side][at / (BN / 4)][at % (BN / 4)] = next_b[i];
    }
}

// An invocation's results are 4 by 4 blocks spread over the tile, so neighbours read neighbours.
void accumulate(uint side, uvec2 lane) {
    [[unroll]] for (uint step = 0; step < BK; step++) {
        vec4 left[TM / 4], right[TN / 4];
        [[unroll]] for (uint i = 0; i < TM / 4; i++) left[i] = tile_a[side][step][lane.y + i * DOWN];
        [[unroll]] for (uint j = 0; j < TN / 4; j++) right[j] = tile_b[side][step][lane.x + j * ACROSS];
        [[unroll]] for (uint i = 0; i < TM; i++)
            [[unroll]] for (uint j = 0; j < TN / 4; j++)
                sums[i][j] = fma(vec4(left[i / 4][i % 4]), right[j], sums[i][j]);
    }
}

void multiply(uvec2 corner, uvec2 lane, bool inside) {
    fetch(corner, 0, inside);
    uint side = 0;
    for (uint start = BK; start < k + BK; start += BK, side ^= 1) {
        stage(side);
        barrier();
        // After the last tile this fetches the first again, which is cheaper than a branch.
        fetch(corner, start < k ? start : 0, inside);
        accumulate(side, lane);
    }
    [[unroll]] for (uint i = 0; i < TM; i++) {
        uint row = corner.y + (lane.y + i / 4 * DOWN) * 4 + i % 4;
        [[unroll]] for (uint j = 0; j < TN / 4; j++) {
            uint column = corner.x + (lane.x + j * ACROSS) * 4;
            if (inside) c4[(row * n + column) / 4] = sums[i][j];
            else [[unroll]] for (uint e = 0; e < 4; e++)
                if (row < m && column + e < n) c[row * n + column + e] = sums[i][j][e];
        }
    }
}

void main() {
    uvec2 corner = gl_WorkGroupID.xy * uvec2(BN, BM);
    uvec2 lane = uvec2(gl_LocalInvocationID.x % ACROSS, gl_LocalInvocationID.x / ACROSS);
    [[unroll]] for (uint i = 0; i < TM; i++)
        [[unroll]] for (uint j = 0; j < TN / 4; j++) sums[i][j] = vec4(0.0);
    // Two copies of the loop, so that the common one has no bounds checks.
    bool inside = corner.y + BM <= m && corner.x + BN <= n && n % 4 == 0 && k % BK == 0 && k > 0;
    if (inside) multiply(corner, lane, true);
    else multiply(corner, lane, false);
}
