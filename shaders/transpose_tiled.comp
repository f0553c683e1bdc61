// As transpose_naive, but a tile is turned in shared memory, so that both reads and writes are
// contiguous. groups = (ceil(columns / TILE), ceil(rows / TILE)). STEP divides TILE.
#version 450
#extension GL_EXT_control_flow_attributes : require
#ifndef TILE
#define TILE 32
#endif
#ifndef STEP
#define STEP 4
#endif
layout(local_size_x = TILE, local_size_y = STEP) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint columns; };
shared float tile[TILE][TILE + 1];  // The extra column puts each row in another bank.

void main() {
    uvec2 corner = gl_WorkGroupID.xy * TILE, lane = gl_LocalInvocationID.xy;
    // Clamped instead of guarded: with no branch between them, all the loads are in flight at once.
    [[unroll]] for (uint i = 0; i < TILE; i += STEP) {
        uint row = min(corner.y + lane.y + i, rows - 1), column = min(corner.x + lane.x, columns - 1);
        tile[lane.y + i][lane.x] = x[row * columns + column];
    }
    barrier();
    [[unroll]] for (uint i = 0; i < TILE; i += STEP) {
        uint column = corner.x + lane.y + i, row = corner.y + lane.x;
        if (row < rows && column < columns) y[column * rows + row] = tile[lane.x][lane.y + i];
    }
}
