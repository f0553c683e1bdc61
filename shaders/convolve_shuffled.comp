// As convolve_rows, but a subgroup's lanes go down the image, and each fetches only its own row.
// A partial sum moves up from lane to lane, and each adds one row of the weights to it. The last
// 2 * RADIUS lanes only serve the others. NVIDIA keeps two rows in each sector of an image, so
// lanes that go down also write whole sectors.
// groups = (ceil(width / (COLUMNS * SUBGROUPS)), ceil(height / (LANES - 2 * RADIUS))).
// To change LANES, change the subgroup size with it.
// REQUIRED_SUBGROUP_SIZE = 32
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#ifndef RADIUS
#define RADIUS 2
#endif
#ifndef COLUMNS
#define COLUMNS 8
#endif
#ifndef SUBGROUPS
#define SUBGROUPS 4
#endif
#ifndef LANES
#define LANES 32
#endif
#if 2 * RADIUS >= LANES
#error A subgroup must span the weights.
#endif
#if RADIUS <= 4
#define UNROLL_ROWS unroll
#else
#define UNROLL_ROWS dont_unroll
#endif
layout(local_size_x = LANES * SUBGROUPS) in;
layout(binding = 0) uniform sampler2D image;
layout(binding = 1) uniform Weights { float weights[2 * RADIUS + 1][2 * RADIUS + 1]; };
layout(binding = 2, rgba32f) writeonly uniform image2D filtered;

void main() {
    const uint ROWS = LANES - 2 * RADIUS;
    uint lane = gl_SubgroupInvocationID, strip = gl_WorkGroupID.x * SUBGROUPS + gl_SubgroupID;
    ivec2 at = ivec2(strip * COLUMNS, gl_WorkGroupID.y * ROWS + lane), last = textureSize(image, 0) - 1;
    vec4 texels[COLUMNS + 2 * RADIUS];
    [[unroll]] for (int x = 0; x < COLUMNS + 2 * RADIUS; x++)
        texels[x] = texelFetch(image, clamp(at + ivec2(x, 0) - RADIUS, ivec2(0), last), 0);
    [[unroll]] for (int column = 0; column < COLUMNS; column++) {
        vec4 sum = vec4(0.0);
        [[UNROLL_ROWS]] for (int y = 2 * RADIUS; y >= 0; y--) {
            if (y < 2 * RADIUS) sum = subgroupShuffleDown(sum, 1);
            [[unroll]] for (int x = 0; x <= 2 * RADIUS; x++) sum += weights[y][x] * texels[column + x];
        }
        if (lane < ROWS && at.x + column <= last.x && at.y <= last.y)
            imageStore(filtered, at + ivec2(column, 0), sum);
    }
}
