// As transpose_tiled, but workgroups that run together lie along the rows of y and not of x, since
// memory suffers more from scattered writes than from scattered reads.
// A tile is HIGH rows by WIDE columns of x: groups = (ceil(rows / HIGH), ceil(columns / WIDE)).
// The second count may be spread over y and z.
#version 450
#extension GL_EXT_control_flow_attributes : require
#ifndef HIGH
#define HIGH 32
#endif
#ifndef WIDE
#define WIDE 64
#endif
#ifndef THREADS
#define THREADS 128
#endif
#if THREADS % HIGH || THREADS % WIDE || HIGH * WIDE % THREADS
#error The invocations must cover whole rows and whole columns of the tile, and divide it evenly.
#endif
layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint columns; };
shared float tile[HIGH][WIDE + 1];

void main() {
    uint top = gl_WorkGroupID.x * HIGH, id = gl_LocalInvocationID.x;
    uint left = (gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y) * WIDE;
    [[unroll]] for (uint i = 0; i < HIGH; i += THREADS / WIDE) {
        uint down = id / WIDE + i, across = id % WIDE;
        tile[down][across] = x[min(top + down, rows - 1) * columns + min(left + across, columns - 1)];
    }
    barrier();
    [[unroll]] for (uint i = 0; i < WIDE; i += THREADS / HIGH) {
        uint down = id % HIGH, across = id / HIGH + i, row = top + down, column = left + across;
        if (row < rows && column < columns) y[column * rows + row] = tile[down][across];
    }
}
