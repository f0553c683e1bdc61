// As scan_subgroup, but x is read once. A workgroup publishes its tile's sum, and adds up those of
// the tiles before it until it meets one that has published its whole prefix.
// Vulkan does not promise that another workgroup makes progress. So after PATIENCE looks at a tile
// that has published nothing, a workgroup adds that tile up itself.
// Phase 0 clears `states`, with size = tiles. Phase 1 has a workgroup for each tile of
// 4 * LOADS * local size elements. The local size is a multiple of the subgroup size.
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#ifndef LOADS
#define LOADS 16
#endif
#ifndef PATIENCE
#define PATIENCE 64
#endif
layout(local_size_x = 128, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 0) readonly buffer X4 { uvec4 x4[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
layout(binding = 1) writeonly buffer Y4 { uvec4 y4[]; };
layout(binding = 2) buffer States { uint states[]; };
layout(push_constant) uniform Sizes { uint n; uint tiles; uint phase; };
shared uint per_subgroup[gl_WorkGroupSize.x];
shared uint before_tile;

// A tile has two words, each with a kind and half of a sum, so that no 64-bit atomic is needed.
const uint NOTHING = 0, OWN_SUM = 1, PREFIX = 2;
const uint TILE = LOADS * gl_WorkGroupSize.x;  // In vectors.
#define RELAXED gl_ScopeDevice, gl_StorageSemanticsNone, gl_SemanticsRelaxed

void publish(uint tile, uint kind, uint sum) {
    if (subgroupElect()) {
        atomicStore(states[2 * tile], kind << 16 | sum & 0xFFFFu, RELAXED);
        atomicStore(states[2 * tile + 1], kind << 16 | sum >> 16, RELAXED);
    }
}

// The kind and the sum. Halves of different kinds are a change that is still under way.
uvec2 published(uint tile) {
    uint low = atomicLoad(states[2 * tile], RELAXED), high = atomicLoad(states[2 * tile + 1], RELAXED);
    return uvec2(low >> 16 == high >> 16 ? low >> 16 : NOTHING, high << 16 | low & 0xFFFFu);
}

// The sum of all before a tile. One subgroup calls it, and each lane looks at one earlier tile.
uint look_back(uint tile) {
    uint lane = gl_SubgroupInvocationID, sum = 0, looks = 0;
    for (uint left = tile;;) {
        uvec2 state = lane < left ? published(left - 1 - lane) : uvec2(PREFIX, 0);
        uvec4 prefixes = subgroupBallot(state.x == PREFIX), stops = subgroupBallot(state.x != OWN_SUM);
        uint nearest = stops == uvec4(0) ? gl_SubgroupSize : subgroupBallotFindLSB(stops);
        bool done = nearest < gl_SubgroupSize && subgroupBallotBitExtract(prefixes, nearest);
        if (lane < nearest + uint(done)) sum += state.y;
        if (done) return subgroupAdd(sum);
        left -= nearest;
        looks = nearest == 0 ? looks + 1 : 0;
        if (looks > PATIENCE) {
            left--;
            for (uint i = lane; i < TILE; i += gl_SubgroupSize) {
                uvec4 v = x4[left * TILE + i];
                sum += v.x + v.y + v.z + v.w;
            }
        }
    }
}

void main() {
    uint tile = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (phase == 0) {
        uint i = gl_GlobalInvocationID.x;
        if (i < tiles) states[2 * i] = states[2 * i + 1] = NOTHING;
        return;
    }
    if (tile >= tiles) return;
    // Each subgroup takes LOADS runs that follow one another.
    uint at = tile * TILE + gl_SubgroupID * gl_SubgroupSize * LOADS + gl_SubgroupInvocationID;
    uint own = 0;
    uvec4 held[LOADS];
    // The last tile repeats the last element, which changes only sums that are never used.
    bool whole = tile < n / 4 / TILE;
    if (whole) [[unroll]] for (uint k = 0; k < LOADS; k++) held[k] = x4[at + k * gl_SubgroupSize];
    else [[unroll]] for (uint e = 0; e < 4 * LOADS; e++)
        held[e / 4][e % 4] = x[min(4 * (at + e / 4 * gl_SubgroupSize) + e % 4, n - 1)];
    [[unroll]] for (uint k = 0; k < LOADS; k++) {
        held[k].y += held[k].x;
        held[k].z += held[k].y;
        held[k].w += held[k].z;
        own += held[k].w;
    }
    own = subgroupAdd(own);
    if (subgroupElect()) per_subgroup[gl_SubgroupID] = own;
    barrier();
    uvec2 sums = uvec2(0);  // Of the subgroups before this one, and of all.
    for (uint i = gl_SubgroupInvocationID; i < gl_NumSubgroups; i += gl_SubgroupSize)
        sums += uvec2(i < gl_SubgroupID, 1) * per_subgroup[i];
    sums = subgroupAdd(sums);
    // Later tiles wait for this sum, so it goes out before the scan.
    if (gl_SubgroupID == 0) publish(tile, OWN_SUM, sums.y);
    [[unroll]] for (uint k = 0; k < LOADS; k++) {
        uint total = held[k].w;
        held[k] += sums.x + subgroupExclusiveAdd(total);
        sums.x += subgroupAdd(total);
    }
    if (gl_SubgroupID == 0) {
        uint before = look_back(tile);
        publish(tile, PREFIX, before + sums.y);
        if (subgroupElect()) before_tile = before;
    }
    barrier();
    uint carry = before_tile;
    if (whole) [[unroll]] for (uint k = 0; k < LOADS; k++) y4[at + k * gl_SubgroupSize] = held[k] + carry;
    else [[unroll]] for (uint e = 0; e < 4 * LOADS; e++) {
        uint i = 4 * (at + e / 4 * gl_SubgroupSize) + e % 4;
        if (i < n) y[i] = held[e / 4][e % 4] + carry;
    }
}
