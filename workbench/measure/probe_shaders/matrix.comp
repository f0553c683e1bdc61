// Independent products of cooperative matrices that stay in registers. A round has one product for
// each invocation, whatever the size of a subgroup.
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_bfloat16 : enable
#extension GL_EXT_float_e4m3 : enable
#extension GL_EXT_float_e5m2 : enable
layout(local_size_x = 128) in;
layout(binding = 0) buffer Target { vec4 target[]; };
layout(push_constant) uniform Work { uint rounds; };
#define SUMS coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor

void main() {
    // All is loaded, so that the compiler knows of no two that are equal. A row has 256 bytes.
    coopmat<FACTOR, gl_ScopeSubgroup, M, K, gl_MatrixUseA> left;
    coopmat<FACTOR, gl_ScopeSubgroup, K, N, gl_MatrixUseB> right;
    coopMatLoad(left, target, 0, 16, ROW_MAJOR);
    coopMatLoad(right, target, 16, 16, ROW_MAJOR);
    SUMS sums[8];
    [[unroll]] for (uint i = 0; i < 8; i++) coopMatLoad(sums[i], target, 16 * i, 16, ROW_MAJOR);
    for (uint done = 0; done < rounds * gl_SubgroupSize; done += 8)
        [[unroll]] for (uint i = 0; i < 8; i++) sums[i] = coopMatMulAdd(left, right, sums[i]);
    [[unroll]] for (uint i = 1; i < 8; i++) sums[0] += sums[i];
    // The target holds zeros, so this never happens. But the compiler cannot know.
    if (target[0].x == 1.0) coopMatStore(sums[0], target, 0, 16, ROW_MAJOR);
}
