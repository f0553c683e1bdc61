// As attention_naive, on the matrix units. A workgroup takes BQ queries, and each of its subgroups
// WQ of those, through tiles of BK keys: groups = (ceil(queries / BQ), heads).
// SHAPE is the side of the device's cooperative matrices. To change LANES, change the subgroup
// size with it.
// REQUIRED_SUBGROUP_SIZE = 32
// workbench: {"target_env": "vulkan1.3"}
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_NV_cooperative_matrix2 : require
#ifndef DIM
#define DIM 128
#endif
#ifndef SHAPE
#define SHAPE 16
#endif
#ifndef LANES
#define LANES 32
#endif
#ifndef BQ
#define BQ 128
#endif
#ifndef WQ
#define WQ 16
#endif
// Longer tiles of wide heads would not fit in 48 KiB of shared memory.
#ifndef BK
#if DIM > 176
#define BK 32
#else
#define BK 64
#endif
#endif
#ifndef WK
#define WK 32
#endif
#if BQ % WQ || WQ > 2 * BK || WQ % SHAPE || BK % WK || WK % SHAPE
#error The subgroups must divide the queries, and the matrices the tiles, evenly.
#endif
#define SUBGROUPS (BQ / WQ)
#define THREADS (SUBGROUPS * LANES)
layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer Q { float16_t q[]; };
layout(binding = 0) readonly buffer Q8 { uvec4 q8[]; };
layout(binding = 1) readonly buffer K { float16_t k[]; };
// Without volatile, NVIDIA's compiler places these loads worse.
layout(binding = 1) volatile readonly buffer K8 { uvec4 k8[]; };
layout(binding = 2) readonly buffer V { float16_t v[]; };
layout(binding = 2) volatile readonly buffer V8 { uvec4 v8[]; };
layout(binding = 3) writeonly buffer O { float16_t o[]; };
layout(push_constant) uniform Sizes { uint queries; uint keys; bool causal; };

#define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, SHAPE, SHAPE, use>
#define SUMS MATRIX(float, gl_MatrixUseAccumulator)
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define EACH(index, count) [[unroll]] for (uint index = 0; index < (count); index++)
// In matrices: a subgroup's queries, the keys that it scores at once, and a head's dimension.
const uint HIGH = WQ / SHAPE, WIDE = WK / SHAPE, DEEP = (DIM + SHAPE - 1) / SHAPE;
// Rows are counted in vectors of eight halves. One of padding avoids bank conflicts.
const uint ROW = DEEP * SHAPE / 8, STRIDE = ROW + 1, LOADS = (BK * ROW + THREADS - 1) / THREADS;
shared uvec4 tiles[2 * BK * STRIDE];  // The keys, and then the values.
uvec4 next_k[LOADS], next_v[LOADS];

const float TO_LOG2 = 1.4426950409 * inversesqrt(float(DIM));
// How far a score may pass its row's `highest`. A half holds the weight, which is up to 2 ** 8.
const float SLACK = 8.0 / TO_LOG2;
const float MASKED = -1e30;
MATRIX(float16_t, gl_MatrixUseA) asked[HIGH][DEEP];
// All columns of `highest` are equal. The columns of `totals` are added up at the end.
SUMS sums[HIGH][DEEP], highest[HIGH], totals[HIGH];

// Eight halves of a row, with zeros past DIM.
#if DIM % SHAPE == 0
#define EIGHT(into, halves, vectors, row, at) into = vectors[(row) * ROW + (at)];
#else
#define EIGHT(into, halves, vectors, row, at) \
    EACH(pair, 4) { \
        uint column = 8 * (at) + 2 * pair; \
        f16vec2 two = f16vec2(0.0); \
        if (column < DIM) two.x = halves[(row) * DIM + column]; \
        if (column + 1 < DIM) two.y = halves[(row) * DIM + column + 1]; \
        into[pair] = packFloat2x16(two); \
    }
#endif

// Past the end, the last key is fetched again. Its scores are masked.
void fetch(uint start) {
    EACH(i, LOADS) {
        uint at = gl_LocalInvocationID.x + i * THREADS;
        uint row = gl_WorkGroupID.y * keys + min(start + at / ROW, keys - 1);
        EIGHT(next_k[i], k, k8, row, at % ROW)
        EIGHT(next_v[i], v, v8, row, at % ROW)
    }
}

void stage() {
    EACH(i, LOADS) {
        uint at = gl_LocalInvocationID.x + i * THREADS;
        if (BK * ROW % THREADS == 0 || at < BK * ROW) {
            tiles[at / ROW * STRIDE + at % ROW] = next_k[i];
            tiles[(BK + at / ROW) * STRIDE + at % ROW] = next_v[i];
        }
    }
}

// Through the tiles' memory, as many queries at a time as it holds.
void read_queries(uint first) {
    const uint AT_ONCE = 2 * BK / WQ * WQ;
    uint own = gl_SubgroupID * WQ;
    EACH(turn, (BQ + AT_ONCE - 1) / AT_ONCE) {
        for (uint at = gl_LocalInvocationID.x; at < min(AT_ONCE, BQ) * ROW; at += THREADS) {
            uint row = gl_WorkGroupID.y * queries + min(first + turn * AT_ONCE + at / ROW, queries - 1);
            uvec4 eight;
            EIGHT(eight, q, q8, row, at % ROW)
            tiles[at / ROW * STRIDE + at % ROW] = eight;
        }
        barrier();
        if (own / AT_ONCE == turn) EACH(i, HIGH) EACH(d, DEEP)
            coopMatLoad(asked[i][d], tiles, (own % AT_ONCE + i * SHAPE) * STRIDE + d * SHAPE / 8, STRIDE, ROW_MAJOR);
        barrier();
    }
}

float larger(const in float a, const in float b) { return max(a, b); }
float added(const in float a, const in float b) { return a + b; }

float masked(const in uint row, const in uint column, const in float score, const in uint query, const in uint key) {
    return key + column < (causal ? min(query + row + 1 + keys - queries, keys) : keys) ? score : MASKED;
}

float stored(const in uint row, const in uint column, const in float value, const in uint query, const in uint left) {
    if (query + row < queries && left + column < DIM)
        o[(gl_WorkGroupID.y * queries + query + row) * DIM + left + column] = float16_t(value);
    return value;
}

// Rescaling the sums is dear, so a row's `highest` moves only when a score is far above it.
void raise(uint i, SUMS scores[WIDE]) {
    SUMS most = scores[0], raised, kept;
    EACH(j, WIDE) EACH(e, most.length()) most[e] = max(most[e], scores[j][e]);
    bool above = false;
    EACH(e, most.length()) above = above || most[e] > highest[i][e] + SLACK;
    if (!subgroupAny(above)) return;
    coopMatReduceNV(raised, most, gl_CooperativeMatrixReduceRowNV, larger);
    EACH(e, most.length()) {
        raised[e] = max(raised[e], highest[i][e]);
        kept[e] = exp2((highest[i][e] - raised[e]) * TO_LOG2);
    }
    highest[i] = raised;
    totals[i] *= kept;
    EACH(d, DEEP) sums[i][d] *= kept;
}

// The WK keys from `key` on, which lie at `base`. `seen` is how many keys all of these queries see.
void attend(uint query, uint key, uint base, uint seen) {
    SUMS scores[HIGH][WIDE];
    EACH(i, HIGH) EACH(j, WIDE) scores[i][j] = SUMS(0.0);
    EACH(d, DEEP) EACH(j, WIDE) {
        MATRIX(float16_t, gl_MatrixUseB) right;
        coopMatLoad(right, tiles, base + j * SHAPE * STRIDE + d * SHAPE / 8, STRIDE, gl_CooperativeMatrixLayoutColumnMajor);
        EACH(i, HIGH) scores[i][j] = coopMatMulAdd(asked[i][d], right, scores[i][j]);
    }
    if (key + WK > seen) EACH(i, HIGH) EACH(j, WIDE) {
        SUMS whole = scores[i][j];
        coopMatPerElementNV(whole, whole, masked, query + i * SHAPE, key + j * SHAPE);
        scores[i][j] = whole;
    }
    EACH(i, HIGH) raise(i, scores[i]);
    EACH(j, WIDE) {
        MATRIX(float16_t, gl_MatrixUseA) weights[HIGH];
        EACH(i, HIGH) {
            SUMS powers;
            EACH(e, powers.length()) powers[e] = exp2((scores[i][j][e] - highest[i][e]) * TO_LOG2);
            totals[i] += powers;
            weights[i] = MATRIX(float16_t, gl_MatrixUseA)(powers);
        }
        EACH(d, DEEP) {
            MATRIX(float16_t, gl_MatrixUseB) right;
            coopMatLoad(right, tiles, base + (BK + j * SHAPE) * STRIDE + d * SHAPE / 8, STRIDE, ROW_MAJOR);
            EACH(i, HIGH) sums[i][d] = coopMatMulAdd(weights[i], right, sums[i][d]);
        }
    }
}

void main() {
    // With `causal` the last queries take longest, so they start first.
    uint first = (gl_NumWorkGroups.x - 1 - gl_WorkGroupID.x) * BQ, query = first + gl_SubgroupID * WQ;
    uint end = causal ? min(first + BQ + keys - queries, keys) : keys;
    uint seen = causal ? min(query + 1 + keys - queries, keys) : keys;
    fetch(0);
    read_queries(first);
    EACH(i, HIGH) {
        highest[i] = SUMS(MASKED);
        totals[i] = SUMS(0.0);
        EACH(d, DEEP) sums[i][d] = SUMS(0.0);
    }
    [[dont_unroll]] for (uint start = 0; start < end; start += BK) {
        stage();
        barrier();
        fetch(start + BK);
        EACH(part, BK / WK) attend(query, start + part * WK, part * WK * STRIDE, seen);
        barrier();
    }
    EACH(i, HIGH) {
        SUMS total;
        coopMatReduceNV(total, totals[i], gl_CooperativeMatrixReduceRowNV, added);
        total = SUMS(1.0) / total;
        uint top = query + i * SHAPE;
        EACH(d, DEEP) {
            SUMS result = sums[i][d] * total;
            if (DIM % SHAPE == 0 && top + SHAPE <= queries) {
                uint at = (gl_WorkGroupID.y * queries + top) * DIM + d * SHAPE;
                coopMatStore(MATRIX(float16_t, gl_MatrixUseAccumulator)(result), o, at, DIM, ROW_MAJOR);
            } else {
                coopMatPerElementNV(result, result, stored, top, d * SHAPE);
            }
        }
    }
}
