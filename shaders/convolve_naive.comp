// Filters an RGBA image with a square of weights, repeating the edge. size = (width, height).
// Each pixel fetches all of its neighbourhood.
#version 450
#ifndef RADIUS
#define RADIUS 2
#endif
layout(local_size_x = 16, local_size_x_id = 0, local_size_y = 8, local_size_y_id = 1) in;
layout(binding = 0) uniform sampler2D image;
layout(binding = 1) readonly buffer Weights { float weights[2 * RADIUS + 1][2 * RADIUS + 1]; };
layout(binding = 2, rgba32f) writeonly uniform image2D filtered;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), last = textureSize(image, 0) - 1;
    if (any(greaterThan(at, last))) return;
    vec4 sum = vec4(0.0);
    for (int y = 0; y <= 2 * RADIUS; y++)
        for (int x = 0; x <= 2 * RADIUS; x++)
            sum += weights[y][x] * texelFetch(image, clamp(at + ivec2(x, y) - RADIUS, ivec2(0), last), 0);
    imageStore(filtered, at, sum);
}
