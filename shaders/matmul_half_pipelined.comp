// As matmul_half_cooperative, with a tile twice as wide. Only one such workgroup fits on a core, so
// nothing else hides its waits. It therefore holds two steps of matrices in registers, and
// multiplies those on both sides of each barrier. Results leave through shared memory, so that they
// are written 16 bytes at a time. groups = (ceil(n / BN), ceil(m / BM)).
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
#define BN 256
#endif
#ifndef WM
#define WM 64
#endif
#ifndef WN
#define WN 64
#endif
#define BK (2 * SHAPE)
#define SUBGROUPS (BM / WM * (BN / WN))
#define THREADS (SUBGROUPS * LANES)
#if THREADS % (BN / 8) || BM % WM || BN % WN || WM % SHAPE || WN % SHAPE || (BM * BK / 8) % THREADS || (BN * BK / 8) % THREADS || (SHAPE * WN / 8) % LANES
#error The subgroups must divide the tile, and the invocations its loads, evenly.
#endif
layout(local_size_x = THREADS) in;
// Promises that 8 divides n, and BK a k above 0. The mere presence of the code for other sizes costs
// registers, and on an H100 6% of the speed.
layout(constant_id = 0) const bool ALIGNED = false;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 0) readonly buffer A8 { uvec4 a8[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 1) readonly buffer B8 { uvec4 b8[]; };
layout(binding = 2) writeonly buffer C { float16_t c[]; };
layout(binding = 2) writeonly buffer C8 { uvec4 c8[]; };
layout(push_constant) uniform Sizes { uint m; uint n; uint k; };

#define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, SHAPE, SHAPE, use>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define EACH(index, from, to) [[unroll]] for (uint index = from; index < (to); index++)
// Tiles are counted in vectors of eight halves. One of padding per row avoids bank conflicts.
const uint STRIDE_A = BK / 8 + 1, STRIDE_B = BN / 8 + 1, STRIDE_C = WN / 8 + 1;
const uint LOADS_A = BM * BK / 8 / THREADS, LOADS_B = BN * BK / 8 / THREADS;
const uint HIGH = WM / SHAPE, WIDE = WN / SHAPE;
shared uvec4 tile_b[BK * STRIDE_B];
shared uvec4 tile_a[BM * STRIDE_A];
shared uvec4 tile_c[SUBGROUPS * SHAPE * STRIDE_C];
uvec4 next_a[LOADS_A], next_b[LOADS_B];
MATRIX(float16_t, gl_MatrixUseA) left[2][HIGH];
MATRIX(float16_t, gl_MatrixUseB) right[2][WIDE];
MATRIX(float, gl_MatrixUseAccumulator) sums[HIGH][WIDE];
uvec2 corner, own;  // Of the workgroup in c, and of the subgroup in the tile.
uint at_a[LOADS_A], at_b;  // Where this invocation fetched last.

// The next tile, or else the last one again, which is cheaper than a branch.
void fetch(bool next) {
    EACH(i, 0, LOADS_A) next_a[i] = a8[at_a[i] += next ? BK / 8 : 0];
    at_b += next ? BK * (n / 8) : 0;
    EACH(i, 0, LOADS_B) next_b[i] = b8[at_b + i * THREADS / (BN / 8) * (n / 8)];
}

void stage() {
    uint id = gl_LocalInvocationID.x;
    EACH(i, 0, LOADS_A) tile_a[(id / (BK / 8) + i * THREADS / (BK / 8)) * STRIDE_A + id % (BK / 8)] = next_a[i];
    EACH(i, 0, LOADS_B) tile_b[(id / (BN / 8) + i * THREADS / (BN / 8)) * STRIDE_B + id % (BN / 8)] = next_b[i];
}

void read(uint step) {
    EACH(j, 0, WIDE) coopMatLoad(right[step][j], tile_b, step * SHAPE * STRIDE_B + (own.x + j * SHAPE) / 8, STRIDE_B, ROW_MAJOR);
    EACH(i, 0, HIGH) coopMatLoad(left[step][i], tile_a, (own.y + i * SHAPE) * STRIDE_A + step * SHAPE / 8, STRIDE_A, ROW_MAJOR);
}

#define MULTIPLY(step, from, to) \
    EACH(i, from, to) EACH(j, 0, WIDE) sums[i][j] = coopMatMulAdd(left[step][i], right[step][j], sums[i][j]);

// Only for rows that are 16-byte aligned, and a k of whole tiles.
void multiply_aligned() {
    // Past an edge the last row or columns are repeated. Their results are never written.
    uint id = gl_LocalInvocationID.x;
    EACH(i, 0, LOADS_A) at_a[i] = min(corner.y + id / (BK / 8) + i * THREADS / (BK / 8), m - 1) * (k / 8) + id % (BK / 8);
    at_b = id / (BN / 8) * (n / 8) + min(corner.x / 8 + id % (BN / 8), n / 8 - 1);
    fetch(false);
    stage();
    fetch(BK < k);
    barrier();
    read(0);
    [[dont_unroll]] for (uint start = 2 * BK; start < k + 2 * BK; start += BK) {
        read(1);
        MULTIPLY(0, 0, HIGH / 2)
        barrier();
        stage();
        fetch(start < k);
        MULTIPLY(0, HIGH / 2, HIGH)
        MULTIPLY(1, 0, HIGH / 2)
        barrier();
        read(0);
        MULTIPLY(1, HIGH / 2, HIGH)
    }
}

// A pair at a time and with zeros past the edges, in a rolled loop that costs few registers.
#define GATHER(tile, height, width, matrix, top, left, rows, columns) \
    [[dont_unroll]] for (uint at = 2 * gl_LocalInvocationID.x; at < height * width; at += 2 * THREADS) { \
        uint y = at / width, x = at % width; \
        f16vec2 pair = f16vec2(0.0); \
        EACH(e, 0, 2) if (top + y < rows && left + x + e < columns) pair[e] = matrix[(top + y) * columns + left + x + e]; \
        tile[y * (width / 8 + 1) + x / 8][x % 8 / 2] = packFloat2x16(pair); \
    }

void multiply_any() {
    [[dont_unroll]] for (uint start = 0; start < k; start += BK) {
        barrier();
        GATHER(tile_a, BM, BK, a, corner.y, start, m, k)
        GATHER(tile_b, BK, BN, b, start, corner.x, k, n)
        barrier();
        EACH(step, 0, 2) {
            read(step);
            MULTIPLY(step, 0, HIGH)
        }
    }
}

// A subgroup's results, SHAPE rows at a time, through its part of tile_c. Each width has a loop of
// its own: NVIDIA's compiler does not unroll one that holds both, and the sums then spill.
#define WRITE(hint, width, store) \
    EACH(i, 0, HIGH) { \
        EACH(j, 0, WIDE) coopMatStore( \
            MATRIX(float16_t, gl_MatrixUseAccumulator)(sums[i][j]), tile_c, base + j * SHAPE / 8, STRIDE_C, ROW_MAJOR); \
        subgroupBarrier(); \
        [[hint]] for (uint e = 0; e < SHAPE * WN / width / LANES; e++) { \
            uint at = gl_SubgroupInvocationID + e * LANES, down = at / (WN / width), across = at % (WN / width) * width; \
            uint row = corner.y + own.y + i * SHAPE + down, column = corner.x + own.x + across; \
            uvec4 eight = tile_c[base + down * STRIDE_C + across / 8]; \
            if (row < m && column < n) store; \
        } \
        subgroupBarrier(); \
    }

void main() {
    corner = gl_WorkGroupID.xy * uvec2(BN, BM);
    own = uvec2(gl_SubgroupID % (BN / WN) * WN, gl_SubgroupID / (BN / WN) * WM);
    EACH(i, 0, HIGH) EACH(j, 0, WIDE) sums[i][j] = MATRIX(float, gl_MatrixUseAccumulator)(0.0);
    if (ALIGNED || (n % 8 == 0 && k % BK == 0 && k > 0)) multiply_aligned();
    else multiply_any();
    uint base = gl_SubgroupID * SHAPE * STRIDE_C;
    if (ALIGNED || n % 8 == 0) WRITE(unroll, 8, c8[(row * n + column) / 8] = eight)
    else WRITE(dont_unroll, 1, c[row * n + column] = unpackFloat2x16(eight[across % 8 / 2])[across % 2])
}
