// o = softmax(q @ k.T / sqrt(DIM)) @ v for each head, without storing the scores: a running
// maximum and sum rescale what has been added so far. size = (queries, heads).
// With `causal`, the last query sees all keys, and each one before it one fewer.
#version 450
#extension GL_EXT_shader_16bit_storage : require
#ifndef DIM
#define DIM 128
#endif
layout(local_size_x = 64, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Q { float16_t q[]; };
layout(binding = 1) readonly buffer K { float16_t k[]; };
layout(binding = 2) readonly buffer V { float16_t v[]; };
layout(binding = 3) writeonly buffer O { float16_t o[]; };
layout(push_constant) uniform Sizes { uint queries; uint keys; bool causal; };

void main() {
    uint query = gl_GlobalInvocationID.x, head = gl_GlobalInvocationID.y;
    if (query >= queries) return;
    uint own = (head * queries + query) * DIM, seen = causal ? keys - queries + query + 1 : keys;
    float asked[DIM], sums[DIM], highest = -1e30, total = 0.0;
    for (uint i = 0; i < DIM; i++) {
        asked[i] = float(q[own + i]) * inversesqrt(float(DIM));
        sums[i] = 0.0;
    }
    for (uint key = 0; key < seen; key++) {
        uint at = (head * keys + key) * DIM;
        float score = 0.0;
        for (uint i = 0; i < DIM; i++) score += asked[i] * float(k[at + i]);
        float raised = max(highest, score), kept = exp(highest - raised), weight = exp(score - raised);
        for (uint i = 0; i < DIM; i++) sums[i] = sums[i] * kept + weight * float(v[at + i]);
        total = total * kept + weight;
        highest = raised;
    }
    for (uint i = 0; i < DIM; i++) o[own + i] = float16_t(sums[i] / total);
}
