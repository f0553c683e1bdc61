// Reductions across a workgroup: within each subgroup by hardware, then through shared memory.
// Every invocation must call them, and every invocation gets the result.
shared float per_subgroup[gl_WorkGroupSize.x];

#define WORKGROUP_REDUCTION(name, across_subgroup, identity, combine) \
    float name(float value) { \
        value = across_subgroup(value); \
        barrier(); \
        if (subgroupElect()) per_subgroup[gl_SubgroupID] = value; \
        barrier(); \
        float a = identity; \
        for (uint i = gl_SubgroupInvocationID; i < gl_NumSubgroups; i += gl_SubgroupSize) { \
            float b = per_subgroup[i]; \
            a = combine; \
        } \
        return across_subgroup(a); \
    }

const float LOWEST = -3.402823466e38;
WORKGROUP_REDUCTION(workgroup_sum, subgroupAdd, 0.0, a + b)
WORKGROUP_REDUCTION(workgroup_max, subgroupMax, LOWEST, max(a, b))
