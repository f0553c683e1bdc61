// As convolve_naive, but each invocation computes ROWS pixels of a column, and so uses each texel
// that it fetches for up to 2 * RADIUS + 1 of them. size = (width, ceil(height / ROWS)).
#version 450
#extension GL_EXT_control_flow_attributes : require
#ifndef RADIUS
#define RADIUS 2
#endif
#ifndef ROWS
#define ROWS 16
#endif
layout(local_size_x = 16, local_size_x_id = 0, local_size_y = 4, local_size_y_id = 1) in;
layout(binding = 0) uniform sampler2D image;
layout(binding = 1) readonly buffer Weights { float weights[2 * RADIUS + 1][2 * RADIUS + 1]; };
layout(binding = 2, rgba32f) writeonly uniform image2D filtered;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy) * ivec2(1, ROWS), last = textureSize(image, 0) - 1;
    if (any(greaterThan(at, last))) return;
    vec4 sums[ROWS];
    [[unroll]] for (int row = 0; row < ROWS; row++) sums[row] = vec4(0.0);
    [[unroll]] for (int y = 0; y < ROWS + 2 * RADIUS; y++) {
        [[unroll]] for (int x = 0; x <= 2 * RADIUS; x++) {
            vec4 texel = texelFetch(image, clamp(at + ivec2(x, y) - RADIUS, ivec2(0), last), 0);
            [[unroll]] for (int row = 0; row < ROWS; row++)
                if (y >= row && y - row <= 2 * RADIUS) sums[row] += weights[y - row][x] * texel;
        }
    }
    [[unroll]] for (int row = 0; row < ROWS; row++)
        if (at.y + row <= last.y) imageStore(filtered, at + ivec2(0, row), sums[row]);
}
