// As matmul_half_naive, on the matrix units. A workgroup computes BM by BN results, and each of
// its subgroups WM by WN of those: groups = (ceil(n / BN), ceil(m / BM)).
// SHAPE is the side of the device's cooperative matrices. To change LANES, change the subgroup
// size with it.
// REQUIRED_SUBGROUP_SIZE = 32
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#ifndef SHAPE
#define SHAPE 16
#endif
#ifndef LANES
#define LANES 32
#endif
#ifndef BM
#define BM 128
#endif
#ifndef BN
#define BN 128
#endif
#ifndef BK
#define BK 32
#endif
#ifndef WM
#define WM 64
#endif
#ifndef WN
#define WN 64
#endif
#ifndef SIDES
#define SIDES 1
#endif
#define SUBGROUPS (BM / WM * (BN / WN))
#define THREADS (SUBGROUPS * LANES)
#if THREADS % (BN / 8) || BM % WM || BN % WN || WM % SHAPE || WN % SHAPE || BK % SHAPE || (BM * BK / 8) % THREADS || (BN * BK / 8) % THREADS
#error The subgroups must divide the tile, and the invocations its loads, evenly.
#endif
layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
// Without volatile, NVIDIA's compiler moves these loads down to their use, and undoes the prefetch.
layout(binding = 0) volatile readonly buffer A8 { uvec4 a8[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 1) volatile readonly buffer B8 { uvec4 b8[]; };
layout(binding = 2) writeonly buffer C { float16_t c[]; };
layout(push_constant) uniform Sizes { uint m; uint n; uint k; };

#define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, SHAPE, SHAPE, use>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
// Tiles are counted in vectors of eight halves. One of padding per row avoids bank conflicts.
// With two sides, one is read while the other is filled, which saves a barrier.
const uint STRIDE_A = BK / 8 + 1, STRIDE_B = BN / 8 + 1;
const uint LOADS_A = BM * BK / 8 / THREADS, LOADS_B = BN * BK / 8 / THREADS;
shared uvec4 tile_a[SIDES * BM * STRIDE_A];
shared uvec4 tile_b[SIDES * BK * STRIDE_B];
shared float16_t edge[SUBGROUPS * SHAPE * SHAPE];
uvec4 next_a[LOADS_A], next_b[LOADS_B];

// Only for tiles that lie within the matrices, with rows that are 16-byte aligned.
void fetch(uvec2 corner, uint start) {
    uint lane = gl_LocalInvocationID.x;
    uint at_a = ((corner.y + lane / (BK / 8)) * k + start) / 8 + lane % (BK / 8);
    uint at_b = ((start + lane / (BN / 8)) * n + corner.x) / 8 + lane % (BN / 8);
    [[unroll]] for (uint i = 0; i < LOADS_A; i++) next_a[i] = a8[at_a + i * THREADS / (BK / 8) * (k / 8)];
    [[unroll]] for (uint i = 0; i < LOADS_B; i++) next_b[i] = b8[at_b + i * THREADS / (BN / 8) * (n / 8)];
}

void stage(uint side) {
    [[unroll]] for (uint i = 0; i < LOADS_A; i++) {
        uint at = gl_LocalInvocationID.x + i * THREADS;
        tile_a[(side * BM + at / (BK / 8)) * STRIDE_A + at % (BK / 8)] = next_a[i];
    }
    [[unroll]] for (uint i = 0; i < LOADS_B; i++) {
        uint at = gl_LocalInvocationID.x + i * THREADS;
        tile_b[(side * BK + at / (BN / 8)) * STRIDE_B + at % (BN / 8)] = next_b[i];
    }
}

// Any other tile is gathered pair by pair, in loops that stay rolled so as to cost few registers.
#define GATHER(tile, first, stride, height, width, from, top, left, rows, columns) \
    [[dont_unroll]] for (uint at = gl_LocalInvocationID.x; at < height * width / 2; at += THREADS) { \
        uint y = at / (width / 2), x = at % (width / 2), row = top + y, column = left + 2 * x; \
        f16vec2 pair = f16vec2(0.0); \
        if (row < rows && column < columns) pair.x = from[row * columns + column]; \
        if (row < rows && column + 1 < columns) pair.y = from[row * columns + column + 1]; \
        tile[(first + y) * stride + x / 4][x % 4] = packFloat2x16(pair); \
    }

// A matrix is stored whole, so one that overhangs the edge goes through shared memory.
void store_edge(MATRIX(float16_t, gl_MatrixUseAccumulator) result, uvec2 at) {
    uint base = gl_SubgroupID * SHAPE * SHAPE;
    coopMatStore(result, edge, base, SHAPE, ROW_MAJOR);
    barrier();
    for (uint e = gl_SubgroupInvocationID; e < SHAPE * SHAPE; e += LANES) {
        uint row = at.y + e / SHAPE, column = at.x + e % SHAPE;
        if (row < m && column < n) c[row * n + column] = edge[base + e];
    }
    barrier();
}

void multiply(uvec2 corner, bool inside) {
    uvec2 own = uvec2(gl_SubgroupID % (BN / WN) * WN, gl_SubgroupID / (BN / WN) * WM);
    MATRIX(float, gl_MatrixUseAccumulator) sums[WM / SHAPE][WN / SHAPE];
    [[unroll]] for (uint i = 0; i < WM / SHAPE; i++)
        [[unroll]] for (uint j = 0; j < WN / SHAPE; j++)
            sums[i][j] = MATRIX(float, gl_MatrixUseAccumulator)(0.0);
    if (inside) fetch(corner, 0);
    uint side = 0;
    for (uint start = BK; start < k + BK; start += BK, side = (side + 1) % SIDES) {
        if (SIDES == 1) barrier();
        if (inside) {
            stage(side);
        } else {
            GATHER(tile_a, side * BM, STRIDE_A, BM, BK, a, corner.y, start - BK, m, k)
            GATHER(tile_b, side * BK, STRIDE_B, BK, BN, b, start - BK, corner.x, k, n)
        }
        barrier();
        // After the last tile this fetches the first again, which is cheaper than a branch.
        if (inside) fetch(corner, start < k ? start : 0);
        [[unroll]] for (uint step = 0; step < BK; step += SHAPE) {
            MATRIX(float16_t, gl_MatrixUseB) right[WN / SHAPE];
            [[unroll]] for (uint j = 0; j < WN / SHAPE; j++) {
                uint at = (side * BK + step) * STRIDE_B + (own.x + j * SHAPE) / 8;
                coopMatLoad(right[j], tile_b, at, STRIDE_B, ROW_MAJOR);
            }
            [[unroll]] for (uint i = 0; i < WM / SHAPE; i++) {
                MATRIX(float16_t, gl_MatrixUseA) left;
                uint at = (side * BM + own.y + i * SHAPE) * STRIDE_A + step / 8;
                coopMatLoad(left, tile_a, at, STRIDE_A, ROW_MAJOR);
                [[unroll]] for (uint j = 0; j < WN / SHAPE; j++)
                    sums[i][j] = coopMatMulAdd(left, right[j], sums[i][j]);
            }
        }
    }
    [[unroll]] for (uint i = 0; i < WM / SHAPE; i++) {
        [[unroll]] for (uint j = 0; j < WN / SHAPE; j++) {
            uvec2 at = corner + own + uvec2(j, i) * SHAPE;
            MATRIX(float16_t, gl_MatrixUseAccumulator) result =
                MATRIX(float16_t, gl_MatrixUseAccumulator)(sums[i][j]);
            if (inside) coopMatStore(result, c, at.y * n + at.x, n, ROW_MAJOR);
            else store_edge(result, at);
        }
    }
}

void main() {
    uvec2 corner = gl_WorkGroupID.xy * uvec2(BN, BM);
    // Two copies of the loop, so that the common one has no bounds checks.
    bool inside = corner.y + BM <= m && corner.x + BN <= n && n % 8 == 0 && k % BK == 0 && k > 0;
    if (inside) multiply(corner, true);
    else multiply(corner, false);
}
