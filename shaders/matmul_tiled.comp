// As matmul_naive, but a workgroup stages square tiles in shared memory, so that each value is
// loaded from memory once per tile instead of TILE times. size = (n, m).
#version 450
#ifndef TILE
#define TILE 16
#endif
layout(local_size_x = TILE, local_size_y = TILE) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Sizes { uint m; uint n; uint k; };
shared float tile_a[TILE][TILE];
shared float tile_b[TILE][TILE];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    float sum = 0.0;
    for (uint start = 0; start < k; start += TILE) {
        tile_a[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0.0;
        tile_b[y][x] = column < n && start + y < k ? b[(start + y) * n + column] : 0.0;
        barrier();
        for (uint i = 0; i < TILE; i++) sum += tile_a[y][i] * tile_b[i][x];
        barrier();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}
